"""The store for one machine."""

import asyncio
import json
import os
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import structlog

from openher_runtime.disk import GroupSync, fsync
from openher_runtime.errors import SetupError, Unavailable
from openher_runtime.store import base
from openher_runtime.store.base import Due, Row, Saved, Versioned
from openher_runtime.store.sqlite_file import ensure_database
from openher_runtime.store.sqlite_gaps import clear_gaps
from openher_runtime.tasks import SerialExecutor

T = TypeVar("T")

_MANY_ROWS = 64
_MANY_BYTES = 2**18
_CHECKPOINT_BYTES = 2**23
_PAGE = 4096

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA checkpoint_fullfsync = ON;
PRAGMA secure_delete = ON;
PRAGMA wal_autocheckpoint = 0;
CREATE TABLE IF NOT EXISTS documents (key TEXT PRIMARY KEY, version INTEGER, data BLOB);
CREATE TABLE IF NOT EXISTS logs (
    key TEXT, seq INTEGER, id TEXT, data BLOB, PRIMARY KEY (key, seq), UNIQUE (key, id));
CREATE TABLE IF NOT EXISTS due (name TEXT, key TEXT, at REAL, PRIMARY KEY (name, key));
CREATE INDEX IF NOT EXISTS due_by_time ON due (name, at);
-- Leases and counters mean nothing once their one process is gone.
PRAGMA temp_store = MEMORY;
CREATE TEMP TABLE fleeting (name TEXT PRIMARY KEY, value, expires REAL);
CREATE INDEX temp.fleeting_by_time ON fleeting (expires);
"""
# The first write to an empty log syncs its header. This one does so, away from the event loop.
_START_LOG = "PRAGMA main.user_version = 0"
_BUSY_MILLISECONDS = 5000
_SAVE = """INSERT INTO documents VALUES (?, ?, ?)
    ON CONFLICT DO UPDATE SET version = excluded.version, data = excluded.data"""

log = structlog.get_logger()


class SqliteStore:
    """One connection. What is large, or waits for the disk to sync, leaves the event loop.

    A commit waits for the write-ahead log to be synced. `synchronous = FULL` would do that too,
    but once for each commit, and with the connection closed to everyone else meanwhile.
    """

    def __init__(self, path: Path) -> None:
        ensure_database(path)
        self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            self._db.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            self._db.close()
            raise SetupError(f"{path} cannot be read ({error}). It was left as it is.") from None
        self._executor = SerialExecutor("sqlite")
        self._logged = 0
        self._log = Path(f"{path.resolve()}-wal")
        self._sync = GroupSync(partial(fsync, self._log))
        # Open for as long as the connection: closing it would drop SQLite's locks on the file.
        self._file = os.open(path, os.O_RDWR)
        self._unsynced: dict[str, int] = {}  # versions that are not on the disk yet, by key
        self._purge_owed = True  # an earlier process may have left one

    async def _run(self, work: Callable[[], T], *, slow: bool = False) -> T:
        try:
            return await self._executor.run(work, slow=slow)
        except sqlite3.Error as error:
            raise Unavailable(f"the database cannot be used ({error})") from None

    async def _query(self, sql: str, *values: object, slow: bool = False) -> list[Any]:
        return await self._run(lambda: self._db.execute(sql, values).fetchall(), slow=slow)

    async def _write(self, sql: str, *values: object) -> list[Any]:
        await self._make_room(0)
        return await self._query(sql, *values)

    async def _make_room(self, size: int) -> None:
        """Checkpoint in a thread once the log is large. SQLite's own would block the event loop."""
        self._logged += size + 3 * _PAGE
        if self._logged > _CHECKPOINT_BYTES:
            self._logged = size
            await self._run(partial(self._checkpoint, "PASSIVE"), slow=True)

    def _checkpoint(self, mode: str, while_empty: Callable[[], None] = lambda: None) -> None:
        """Empty the log into the file, unless another process is in the way: all would wait."""
        self._db.execute("PRAGMA busy_timeout = 0")
        try:
            [(busy, _, _)] = self._db.execute(f"PRAGMA main.wal_checkpoint({mode})").fetchall()
        finally:
            self._db.execute(f"PRAGMA busy_timeout = {_BUSY_MILLISECONDS}")
        if not busy:
            try:
                while_empty()
            finally:
                self._db.execute(_START_LOG)

    async def _expiring(self, sql: str, name: str, value: object, seconds: float) -> list[Any]:
        def run() -> list[Any]:
            now = time.monotonic()
            self._db.execute("DELETE FROM fleeting WHERE expires <= ?", [now])
            upsert = f"INSERT INTO fleeting VALUES (?, ?, ?) ON CONFLICT DO {sql} RETURNING value"
            return self._db.execute(upsert, [name, value, now + seconds]).fetchall()

        return await self._run(run)

    async def get(self, key: str) -> Versioned | None:
        found = await self._query("SELECT version, data FROM documents WHERE key = ?", key)
        if key in self._unsynced:  # nobody may act on what a power cut could still undo
            await self._sync.wait()
        return Versioned(*found[0]) if found else None

    async def commit(
        self,
        key: str,
        expected: int,
        data: bytes | None,
        rows: Sequence[Row] = (),
        *,
        clear: bool = False,
    ) -> bool:
        def run() -> bool:
            with self._db as db:
                db.execute("BEGIN IMMEDIATE")
                found = db.execute("SELECT version FROM documents WHERE key = ?", [key]).fetchone()
                if (found[0] if found else 0) != expected:
                    return False
                if clear or data is None:
                    db.execute("DELETE FROM logs WHERE key = ?", [key])
                if data is None:
                    db.execute("DELETE FROM documents WHERE key = ?", [key])
                else:
                    db.execute(_SAVE, [key, expected + 1, data])
                if rows:
                    db.executemany(
                        "REPLACE INTO logs VALUES (?, ?, ?, ?)", ((key, *r) for r in rows)
                    )
                self._unsynced[key] = expected + 1
                return True

        size = len(data or b"") + sum(len(row.data) for row in rows)
        await self._make_room(size)
        if not await self._run(run, slow=clear or data is None or size > _MANY_BYTES):
            return False
        await self._sync.wait()
        if self._unsynced.get(key) == expected + 1:
            del self._unsynced[key]
        return True

    async def rows(self, key: str, after: int, limit: int) -> list[Row]:
        sql = "SELECT seq, id, data FROM logs WHERE key = ? AND seq > ? ORDER BY seq LIMIT ?"
        return [
            Row(*row) for row in await self._query(sql, key, after, limit, slow=limit > _MANY_ROWS)
        ]

    async def rows_at(self, key: str, seqs: Sequence[int]) -> list[Row]:
        sql = """SELECT seq, logs.id, data FROM json_each(?)
            CROSS JOIN logs ON logs.key = ? AND seq = value"""
        found = await self._query(sql, json.dumps(seqs), key, slow=len(seqs) > _MANY_ROWS)
        return [Row(*row) for row in found]

    async def row(self, key: str, id: str) -> Row | None:
        sql = "SELECT seq, id, data FROM logs WHERE key = ? AND id = ?"
        found = await self._query(sql, key, id)
        return Row(*found[0]) if found else None

    async def known(self, key: str, ids: Sequence[str]) -> set[str]:
        found: set[str] = set()
        for start in range(0, len(ids), 500):
            batch = ids[start : start + 500]
            sql = f"SELECT id FROM logs WHERE key = ? AND id IN ({','.join('?' * len(batch))})"
            found.update(
                id for (id,) in await self._query(sql, key, *batch, slow=len(batch) > _MANY_ROWS)
            )
        return found

    async def unschedule(self, index: str, key: str) -> None:
        await self._write("DELETE FROM due WHERE name = ? AND key = ?", index, key)

    async def schedule(
        self, index: str, key: str, at: datetime, *, with_commit: bool = False
    ) -> None:
        await self._write("REPLACE INTO due VALUES (?, ?, ?)", index, key, at.timestamp())
        if not with_commit:
            await self._sync.wait()

    async def claim_due(self, index: str, now: datetime, until: datetime, limit: int) -> list[str]:
        sql = """UPDATE due SET at = ? WHERE rowid IN (
            SELECT rowid FROM due WHERE name = ? AND at <= ? ORDER BY at LIMIT ?) RETURNING key"""
        found = await self._write(sql, until.timestamp(), index, now.timestamp(), limit)
        return [key for (key,) in found]

    async def settle(self, index: str, key: str, until: datetime) -> None:
        sql = "DELETE FROM due WHERE name = ? AND key = ? AND at = ?"
        await self._write(sql, index, key, until.timestamp())

    async def acquire(self, name: str, holder: str, seconds: float) -> bool:
        renew = "UPDATE SET expires = excluded.expires WHERE value = excluded.value"
        return bool(await self._expiring(renew, name, holder, seconds))

    async def release(self, name: str, holder: str) -> None:
        await self._query("DELETE FROM fleeting WHERE name = ? AND value = ?", name, holder)

    async def count(self, name: str, seconds: float) -> int:
        [(total,)] = await self._expiring("UPDATE SET value = value + 1", name, 1, seconds)
        return int(total)

    async def listing(self) -> AsyncIterator[str]:
        for (key,) in await self._query("SELECT key FROM documents", slow=True):
            yield key

    async def snapshot(self, keys: Sequence[str]) -> list[Saved]:
        def run() -> list[Saved]:
            rows = "SELECT seq, id, data FROM logs WHERE key = ? ORDER BY seq"
            with self._db as db:
                db.execute("BEGIN")
                return [
                    Saved(key, data, [Row(*row) for row in db.execute(rows, [key])])
                    for key in keys
                    for (data,) in db.execute("SELECT data FROM documents WHERE key = ?", [key])
                ]

        return await self._run(run, slow=True)

    async def due_times(self) -> AsyncIterator[Due]:
        for found in await self._query("SELECT name, key, at FROM due", slow=True):
            yield Due(*found)

    async def purge(self) -> None:
        """Empty the write-ahead log, unless a backup is reading. `finish_purges` does the rest."""
        self._purge_owed = True
        await self._run(partial(self._checkpoint, "TRUNCATE"), slow=True)

    async def finish_purges(self) -> None:
        while True:
            if self._purge_owed:
                self._purge_owed = False
                await self._clear_all_gaps()
            await asyncio.sleep(base.PURGE_POLL_SECONDS)

    async def _clear_all_gaps(self) -> None:
        """A step at a time, and resting in between, so that a large file holds up nobody."""
        page: int | None = 1
        while page:
            began = time.monotonic()
            before = page
            try:
                page = await self._run(partial(self._clear_gaps, page), slow=True)
            except (Unavailable, OSError) as error:
                log.warning("purge failed, and will be tried again", exc_info=error)
            worked = time.monotonic() - began
            await asyncio.sleep(base.PURGE_POLL_SECONDS if page == before else 4 * worked)

    def _clear_gaps(self, page: int) -> int | None:
        """Returns the page to go on from, which is the same if another process is in the way."""
        following: int | None = page

        def clear() -> None:
            nonlocal following
            with self._db as db:
                db.execute("BEGIN IMMEDIATE")
                if not self._log.stat().st_size:  # nobody else has written since it was emptied
                    following = clear_gaps(db, self._file, page)

        self._checkpoint("TRUNCATE", clear)
        return following

    async def ping(self) -> None:
        await self._query("SELECT 1 FROM documents LIMIT 1")

    async def close(self) -> None:
        await self._run(self._db.close, slow=True)
        os.close(self._file)
        self._executor.close()
