"""The `FileStore` that keeps files in the store, as the log of a being's `media` document."""

from collections.abc import Sequence
from functools import partial

from openher_contracts.base import Being
from openher_contracts.media import File
from openher_runtime.files import QuotaExceeded
from openher_runtime.store import Change, Document, Documents, Entry, Store

MAX_BYTES = 500 * 2**20  # for each being


class MediaUsage(Document):
    generation: int = 0
    files: int = 0  # ever stored: a deleted one keeps its place in the log
    bytes: int = 0


class StoredFile(Entry):
    file: File | None

    @property
    def size(self) -> int:
        return len(self.file.data) if self.file else 0


class DocumentFileStore:
    """A file is committed together with the total of bytes, which makes the quota atomic."""

    def __init__(self, store: Store, *, max_bytes: int = MAX_BYTES) -> None:
        self._documents = Documents(store, "media", MediaUsage)
        self._max_bytes = max_bytes

    async def put(self, being: Being, id: str, file: File, *, generation: int) -> None:
        async def with_file(usage: MediaUsage | None) -> Change[MediaUsage]:
            if usage is None or usage.generation < generation:
                fresh = self._added(MediaUsage(generation=generation), id, file, replacing=None)
                return fresh._replace(clear=True)
            return self._added(usage, id, file, replacing=await self._entry(being, id))

        await self._documents.update(being.key, with_file)

    async def get(self, being: Being, id: str) -> File | None:
        entry = await self._entry(being, id)
        return entry.file if entry else None

    async def delete(self, being: Being, ids: Sequence[str]) -> None:
        async def without_file(id: str, usage: MediaUsage | None) -> Change[MediaUsage]:
            usage = usage or MediaUsage()
            entry = await self._entry(being, id)
            if entry is None or entry.file is None:
                return Change(usage)
            return Change(usage.but(bytes=usage.bytes - entry.size), [entry.but(file=None)])

        for id in await self._documents.known(being.key, ids):
            await self._documents.update(being.key, partial(without_file, id))

    async def delete_all(self, being: Being, *, before_generation: int) -> None:
        await self._documents.delete(being.key, lambda usage: usage.generation < before_generation)

    async def _entry(self, being: Being, id: str) -> StoredFile | None:
        return await self._documents.entry(being.key, StoredFile, id)

    def _added(
        self, usage: MediaUsage, id: str, file: File, *, replacing: StoredFile | None
    ) -> Change[MediaUsage]:
        if replacing:
            entry = replacing.but(file=file)
            usage = usage.but(bytes=usage.bytes - replacing.size + entry.size)
        else:
            entry = StoredFile(seq=usage.files + 1, id=id, file=file)
            usage = usage.but(files=entry.seq, bytes=usage.bytes + entry.size)
        if usage.bytes > self._max_bytes:
            raise QuotaExceeded
        return Change(usage, [entry])
