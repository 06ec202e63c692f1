"""`openher backup` and `restore`: everything that is stored, in one zip file, for either store.

The file has `format`, `documents.jsonl`, `due.jsonl`, and the data folder's secret and personas.
"""

import asyncio
import os
import shutil
import tempfile
import zlib
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import TypeAdapter, ValidationError

from openher_host.folder import claim
from openher_memory.conversation.restoring import restored
from openher_runtime.disk import fsync
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings
from openher_runtime.store import RESTORING, Store, check_whole, database_file, using_store
from openher_runtime.store.base import Due, Row, Saved, owner
from openher_runtime.store.sqlite_file import replace_if_lost

_FORMAT = b"openher backup 1\n"
_FILES = "files/"
_ROWS_A_COMMIT, _FILES_AT_ONCE = 1000, 2
_BATCH_BYTES = 2**18
_ALBUM = "media"  # its rows are megabytes each, and Redis serves nobody else while it copies
_SAVED, _DUE = TypeAdapter(Saved), TypeAdapter(Due)


async def run_backup(settings: Settings, file: Path) -> int:
    if not settings.redis_url and not database_file(settings).exists():
        raise SetupError(f"{settings.data_dir} holds no data. Check --data-dir or REDIS_URL.")
    async with using_store(settings) as store:
        await check_whole(store)
        with _replacing(file) as draft, ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as zip:
            zip.writestr("format", _FORMAT)
            for path in [
                *settings.data_dir.glob("secret"),
                *settings.data_dir.glob("personas/**/*"),
            ]:
                zip.write(path, f"{_FILES}{path.relative_to(settings.data_dir)}")
            # An alarm that rings meanwhile is still owed to a being who was copied before it did.
            due, count = {each[:2]: each async for each in store.due_times()}, 0
            with zip.open("documents.jsonl", "w", force_zip64=True) as lines:
                async for saved in _documents(store):
                    lines.write(_SAVED.dump_json(saved) + b"\n")
                    count += 1
            if not count:
                raise SetupError(f"The store holds no data, so {file} was left as it is.")
            due |= {each[:2]: each async for each in store.due_times()}
            zip.writestr("due.jsonl", b"\n".join(map(_DUE.dump_json, due.values())))
    print(f"Saved {count:,} documents in {file}. It is not encrypted: keep it private.")
    return 0


async def _documents(store: Store) -> AsyncIterator[Saved]:
    """Each being as she was at one moment, even if she has gained documents since the listing."""
    keys = {key async for key in store.listing()}
    kinds, owners = {key.rpartition(":")[0] for key in keys}, {*map(owner, keys)}
    for name in sorted(owners):
        for saved in await store.snapshot([f"{kind}:{name}" for kind in sorted(kinds - {_ALBUM})]):
            yield saved
        if _ALBUM in kinds and (album := await _album(store, f"{_ALBUM}:{name}")):
            yield album


async def _album(store: Store, key: str) -> Saved | None:
    """Read after the transcript, it has every file that the transcript names and still needs."""
    rows: list[Row] = []
    while page := await store.rows(key, rows[-1].seq if rows else 0, _FILES_AT_ONCE):
        rows += page
    shelf = await store.get(key)
    return shelf and Saved(key, shelf.data, rows)


@contextmanager
def _replacing(file: Path) -> Iterator[IO[bytes]]:
    """An earlier backup stands until the new one is whole and on the disk."""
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


async def run_restore(settings: Settings, file: Path, *, replace: bool) -> int:
    with _checked(file) as zip, claim(settings.data_dir):
        if settings.redis_url and settings.nats_url:
            from openher_host.cluster import running_services

            if live := await running_services(settings):
                raise SetupError(
                    f"Stop these services first: {', '.join(live)}. Nothing was changed."
                )
        if not settings.redis_url:
            replace_if_lost(database_file(settings))
        async with using_store(settings) as store:
            await _make_room(store, replace)
            for derived in ["index"] if settings.redis_url else ["index", "bus"]:
                shutil.rmtree(settings.data_dir / derived, ignore_errors=True)
            count = 0
            for lines in _batches(zip.open("documents.jsonl")):
                await asyncio.gather(*(_save(store, line) for line in lines))
                count += len(lines)
            for lines in _batches(zip.open("due.jsonl")):
                await asyncio.gather(*(_schedule(store, line) for line in lines))
            _extract_files(zip, settings.data_dir)
            await store.commit(RESTORING, 1, None)
            await store.purge()
    print(
        f"Restored {count:,} documents to {'Redis' if settings.redis_url else settings.data_dir}."
    )
    print(
        "Users who were erased since the backup was made are back, and so is all that was "
        "deleted or forgotten since. Erase them again."
    )
    if settings.redis_url:
        print(_left_in_sqlite(database_file(settings)))
    return 0


def _left_in_sqlite(database: Path) -> str:
    subject = str(database) if database.exists() else "If this data came from SQLite, its state.db"
    return (
        f"{subject} still holds everything, and erasures no longer reach it. Once Redis is seen "
        "to work, delete it, its -wal file and the bus folder beside it."
    )


def _batches(file: IO[bytes]) -> Iterator[list[bytes]]:
    """Lines to be saved together, so that they share a wait for the disk."""
    while lines := file.readlines(_BATCH_BYTES):
        yield lines


def _extract_files(zip: ZipFile, data_dir: Path) -> None:
    for entry in zip.infolist():
        if entry.filename.startswith(_FILES):
            entry.filename = entry.filename.removeprefix(_FILES)
            path = Path(zip.extract(entry, data_dir))
            path.chmod(0o700 if path.is_dir() else 0o600)
            fsync(path, path.parent)


def _checked(file: Path) -> ZipFile:
    """All of it is read before anything is changed."""
    try:
        zip = ZipFile(file)
        if zip.read("format") != _FORMAT:
            raise SetupError(f"{file} is from a newer release. Nothing was changed.")
        if zip.testzip():
            raise BadZipFile
        deque(map(_SAVED.validate_json, zip.open("documents.jsonl")), 0)
        deque(map(_DUE.validate_json, zip.open("due.jsonl")), 0)
    except (BadZipFile, KeyError, EOFError, ValidationError, zlib.error):
        raise SetupError(f"{file} is damaged, or is no backup. Nothing was changed.") from None
    return zip


async def _make_room(store: Store, replace: bool) -> None:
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
    step = _FILES_AT_ONCE if saved.key.startswith(f"{_ALBUM}:") else _ROWS_A_COMMIT
    for version, start in enumerate(range(0, len(saved.rows) or 1, step)):
        rows = saved.rows[start : start + step]
        if not await store.commit(saved.key, version, saved.data, rows):
            raise SetupError("Something else is writing to the store. Stop it, then add --replace.")
