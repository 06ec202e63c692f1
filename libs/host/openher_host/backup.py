"""Backs up and restores everything that is stored, as one zip file, for either store.

The file has `format`, `documents.jsonl`, `due.jsonl`, and the data folder's secret and personas.
"""

import asyncio
import os
import shutil
import tempfile
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import TypeAdapter, ValidationError

from openher_host.document_logs import MEDIA, read_log, rows_at_once
from openher_host.folder import claim
from openher_memory.conversation.restoring import restored
from openher_runtime.disk import fsync
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings
from openher_runtime.store import RESTORING, Store, check_whole, database_file, using_store
from openher_runtime.store.base import Due, Saved, owner
from openher_runtime.store.sqlite_file import replace_if_lost

_FORMAT = b"openher backup 1\n"
_FILES = "files/"
_BATCH_BYTES = 2**18
_SAVED = TypeAdapter(Saved)
_DUE = TypeAdapter(Due)


async def back_up(settings: Settings, file: Path) -> int:
    """Write the backup, and return how many documents it holds. The system may be running."""
    if not settings.redis_url and not database_file(settings).exists():
        raise SetupError(f"{settings.data_dir} holds no data. Check --data-dir or REDIS_URL.")
    async with using_store(settings) as store:
        await check_whole(store)
        with (
            _replacing(file) as draft,
            ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            archive.writestr("format", _FORMAT)
            _add_files(archive, settings.data_dir)
            # Read before and after: a being that falls due while this runs may have been copied
            # before its scheduled work was done.
            due = await _due_times(store)
            count = await _add_documents(archive, store)
            if not count:
                raise SetupError(f"The store holds no data, so {file} was left as it is.")
            due |= await _due_times(store)
            archive.writestr("due.jsonl", b"\n".join(map(_DUE.dump_json, due.values())))
    return count


def _add_files(archive: ZipFile, data_dir: Path) -> None:
    for path in [*data_dir.glob("secret"), *data_dir.glob("personas/**/*")]:
        archive.write(path, f"{_FILES}{path.relative_to(data_dir)}")


async def _due_times(store: Store) -> dict[tuple[str, str], Due]:
    return {(due.name, due.key): due async for due in store.due_times()}


async def _add_documents(archive: ZipFile, store: Store) -> int:
    count = 0
    with archive.open("documents.jsonl", "w", force_zip64=True) as lines:
        async for saved in _documents(store):
            lines.write(_SAVED.dump_json(saved) + b"\n")
            count += 1
    return count


async def _documents(store: Store) -> AsyncIterator[Saved]:
    """Yield each owner's documents as of one moment, even those gained since the listing."""
    keys = {key async for key in store.listing()}
    kinds = {key.rpartition(":")[0] for key in keys}
    for name in sorted({owner(key) for key in keys}):
        for saved in await store.snapshot([f"{kind}:{name}" for kind in sorted(kinds - {MEDIA})]):
            yield saved
        # Read after the transcript, it has every file that the transcript names and still needs.
        if MEDIA in kinds and (media := await _read_in_pages(store, f"{MEDIA}:{name}")):
            yield media


async def _read_in_pages(store: Store, key: str) -> Saved | None:
    rows = [row async for row in read_log(store, key)]
    stored = await store.get(key)
    return Saved(key, stored.data, rows) if stored else None


@contextmanager
def _replacing(file: Path) -> Iterator[IO[bytes]]:
    """Yield a draft, which replaces `file` only once it is whole and on the disk."""
    if not file.parent.is_dir() or file.is_dir():
        raise SetupError(f"{file} must name a file in a folder that exists.")
    with tempfile.NamedTemporaryFile(
        dir=file.parent, prefix=f".{file.name}", delete=False
    ) as draft:
        try:
            yield draft
            draft.flush()
            os.fsync(draft.fileno())
            Path(draft.name).replace(file)
            fsync(file.parent)
        finally:
            Path(draft.name).unlink(missing_ok=True)


async def restore(settings: Settings, file: Path, *, replace: bool) -> int:
    """Load a backup into the store, and return how many documents it held."""
    with _open_checked(file) as archive, claim(settings.data_dir):
        if settings.redis_url and settings.nats_url:
            from openher_host.cluster import running_services

            if live := await running_services(settings):
                raise SetupError(
                    f"Stop these services first: {', '.join(live)}. Nothing was changed."
                )
        if not settings.redis_url:
            replace_if_lost(database_file(settings))
        async with using_store(settings) as store:
            await _begin_restoring(store, replace=replace)
            for derived in ["index"] if settings.redis_url else ["index", "bus"]:
                shutil.rmtree(settings.data_dir / derived, ignore_errors=True)
            count = 0
            for lines in _batches(archive.open("documents.jsonl")):
                await asyncio.gather(*(_save(store, line) for line in lines))
                count += len(lines)
            for lines in _batches(archive.open("due.jsonl")):
                await asyncio.gather(*(_schedule(store, line) for line in lines))
            _extract_files(archive, settings.data_dir)
            await store.commit(RESTORING, 1, None)
            await store.purge()
    return count


def _batches(file: IO[bytes]) -> Iterator[list[bytes]]:
    """Yield lines to be saved together, so that they share a wait for the disk."""
    while lines := file.readlines(_BATCH_BYTES):
        yield lines


def _extract_files(archive: ZipFile, data_dir: Path) -> None:
    for entry in archive.infolist():
        if entry.filename.startswith(_FILES):
            entry.filename = entry.filename.removeprefix(_FILES)
            path = Path(archive.extract(entry, data_dir))
            path.chmod(0o700 if path.is_dir() else 0o600)
            fsync(path, path.parent)


def _open_checked(file: Path) -> ZipFile:
    """Open a backup and read all of it, so that damage is found before anything is changed."""
    try:
        archive = ZipFile(file)
        if archive.read("format") != _FORMAT:
            raise SetupError(f"{file} is from a newer release. Nothing was changed.")
        if archive.testzip():
            raise BadZipFile
        for line in archive.open("documents.jsonl"):
            _SAVED.validate_json(line)
        for line in archive.open("due.jsonl"):
            _DUE.validate_json(line)
    except (BadZipFile, KeyError, EOFError, ValidationError, zlib.error):
        raise SetupError(f"{file} is damaged, or is no backup. Nothing was changed.") from None
    return archive


async def _begin_restoring(store: Store, *, replace: bool) -> None:
    """Mark the store as being restored, and empty it."""
    keys = {key async for key in store.listing()}
    if keys and not replace:
        raise SetupError("The store is not empty. To delete all that it holds, add --replace.")
    await store.commit(RESTORING, 0, b"{}")
    for key in keys - {RESTORING}:
        while stored := await store.get(key):
            await store.commit(key, stored.version, None)
    for due in [each async for each in store.due_times()]:
        await store.unschedule(due.name, due.key)


async def _schedule(store: Store, line: bytes) -> None:
    due = _DUE.validate_json(line)
    await store.schedule(due.name, due.key, datetime.fromtimestamp(due.at, UTC))


async def _save(store: Store, line: bytes) -> None:
    saved = restored(_SAVED.validate_json(line))
    step = rows_at_once(saved.key)
    starts = range(0, len(saved.rows), step) if saved.rows else [0]
    for version, start in enumerate(starts):
        rows = saved.rows[start : start + step]
        if not await store.commit(saved.key, version, saved.data, rows):
            raise SetupError("Something else is writing to the store. Stop it, then add --replace.")
