"""A being's voice messages and photos."""

from collections.abc import Sequence

from openher_contracts.base import Being
from openher_contracts.bus.commands import AttachFile, StoreUpload
from openher_contracts.bus.queries import ReadFile
from openher_contracts.bus.requests import Done
from openher_contracts.frames import MediaReady
from openher_contracts.media import File
from openher_contracts.messages import Media
from openher_memory.conversation.state import Conversation
from openher_memory.conversation.transcript import Transcript
from openher_runtime.errors import Declined
from openher_runtime.service import Runtime
from openher_runtime.store import Change, Document, Documents, Entry

_MAX_BYTES = 500 * 2**20


class MediaUsage(Document):
    generation: int = 0
    files: int = 0
    bytes: int = 0


class StoredFile(Entry):
    file: File | None


class MediaStore:
    def __init__(self, runtime: Runtime, transcript: Transcript) -> None:
        self._bus, self._transcript = runtime.bus, transcript
        self._shelves = Documents(runtime.store, "media", MediaUsage)

    async def read(self, query: ReadFile) -> File:
        message = await self._transcript.find(query.being, query.id)
        kept = await self._shelves.entry(query.being.key, StoredFile, query.id)
        if not (message and message.media and kept and kept.file):
            raise Declined("not_found", "That message has no file.")
        return kept.file

    async def upload(self, query: StoreUpload) -> Done:
        """The same id is the same message, so it keeps the file that it first had."""
        being = query.being
        conversation = await self._transcript.conversation(being)
        if not conversation.is_void(query.epoch) and not await self._transcript.find(
            being, query.id
        ):
            await self._put(being, query.id, query.file)
            conversation = await self._transcript.conversation(being)
            if conversation.is_void(query.epoch):  # they started over while it was being stored
                await self._put(being, query.id, None)
        return Done()

    async def attach(self, query: AttachFile) -> Done:
        being, file, state = query.being, query.file, None
        try:
            await self._put(being, query.id, file)
        except Declined:
            file = None

        async def note(conversation: Conversation) -> Change[Conversation]:
            nonlocal state
            message = await self._transcript.find(being, query.id)
            if not (message and message.media):
                state = None
                return Change(conversation)
            state = Media(status="ready" if file else "failed", synthetic=True)
            return Change(conversation, [message.model_copy(update={"media": state})])

        await self._transcript.update(being, note)
        if state is None:  # its message was deleted while it was being made
            await self._put(being, query.id, None)
        else:
            await self._bus.send_frames(being, MediaReady(id=query.id, media=state))
        return Done()

    async def scrub(self, being: Being, generation: int, deleted: Sequence[str]) -> None:
        await self._shelves.delete(being.key, lambda shelf: shelf.generation < generation)
        for id in await self._shelves.known(being.key, deleted):
            await self._put(being, id, None)

    async def _put(self, being: Being, id: str, file: File | None) -> None:
        generation = (await self._transcript.conversation(being)).generation

        async def put(shelf: MediaUsage | None) -> Change[MediaUsage]:
            is_new = shelf is None or shelf.generation < generation
            if shelf is None or is_new:
                shelf, old = MediaUsage(generation=generation), None
            else:
                old = await self._shelves.entry(being.key, StoredFile, id)
            total = shelf.bytes + _size(file) - _size(old.file if old else None)
            if file and total > _MAX_BYTES:
                raise Declined(
                    "too_large", "This conversation's files have reached 500 MB. Delete some."
                )
            entry = StoredFile(seq=old.seq if old else shelf.files + 1, id=id, file=file)
            files = max(shelf.files, entry.seq)
            shelf = MediaUsage(generation=shelf.generation, files=files, bytes=total)
            return Change(shelf, [entry], clear=is_new)

        await self._shelves.update(being.key, put)


def _size(file: File | None) -> int:
    return len(file.data) if file else 0
