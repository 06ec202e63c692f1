"""Opens, creates and deletes the indexes' SQLite files, which replicas may share."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from cachetools import LRUCache

from openher_runtime.store.sqlite_gaps import clear_gaps

_MAX_OPEN_FILES = 64
_BUSY_SECONDS = 1


class _OpenFile(NamedTuple):
    db: sqlite3.Connection
    inode: int | None  # which differs once another replica has replaced the file


class _OpenFiles(LRUCache[str, _OpenFile]):
    """Closes each connection as it leaves the cache."""

    def pop(self, key: str, *default: Any) -> Any:
        if file := super().pop(key, None):
            file.db.close()
        return file


class IndexFiles:
    """One file for each key. Blocking, and for one thread at a time.

    `on_gone` is called with a key when whatever was read from its file may no longer be there.
    """

    def __init__(self, folder: Path, schema: str, on_gone: Callable[[str], None]) -> None:
        self._folder = folder
        self._schema = schema
        self._on_gone = on_gone
        self._open_files = _OpenFiles(_MAX_OPEN_FILES)

    def keys(self) -> list[str]:
        return [file.stem for file in self._folder.glob("*.db")]

    def exists(self, key: str) -> bool:
        """Whether the file is there. If another replica has deleted it, it is also closed."""
        if self._inode(key) is None:
            self._close(key)
            return False
        return True

    @contextmanager
    def open(self, key: str) -> Iterator[sqlite3.Connection]:
        """Yield a connection, and commit. A missing file is created, and a damaged one deleted."""
        try:
            with self._connection(key) as db:
                yield db
        except sqlite3.DatabaseError as error:
            self._open_files.pop(key, None)
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                self.delete(key)
            raise

    def overwrite_free_space(self, key: str) -> None:
        """Clear the gaps in the file's pages, where removed text may linger."""
        with (
            suppress(FileNotFoundError),  # another replica has deleted it
            # Closing this drops SQLite's locks, so it must outlast the transaction.
            Path(self._path(key)).open("r+b") as file,
            self.open(key) as db,
        ):
            db.execute("BEGIN IMMEDIATE")
            if os.fstat(file.fileno()).st_ino != self._open_files[key].inode:
                return  # it has been replaced, so the lock is on another file
            page: int | None = 1
            while page:
                page = clear_gaps(db, file.fileno(), page)

    def delete(self, key: str) -> None:
        self._close(key)
        path = self._path(key)
        Path(path).unlink(missing_ok=True)
        Path(f"{path}-journal").unlink(missing_ok=True)

    def close(self) -> None:
        for key in list(self._open_files):
            self._close(key)

    def _close(self, key: str) -> None:
        self._on_gone(key)
        self._open_files.pop(key, None)

    def _connection(self, key: str) -> sqlite3.Connection:
        """The open connection, unless another replica has deleted or replaced the file."""
        if file := self._open_files.get(key):
            if file.inode == self._inode(key):
                return file.db
            self._close(key)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        db = sqlite3.connect(self._path(key), timeout=_BUSY_SECONDS, check_same_thread=False)
        self._open_files[key] = _OpenFile(db, self._inode(key))
        db.executescript("PRAGMA synchronous=OFF; PRAGMA secure_delete=ON; PRAGMA cache_size=32")
        is_new = not db.execute("SELECT 1 FROM sqlite_schema").fetchall()
        if is_new:
            self._on_gone(key)
            db.executescript(f"BEGIN IMMEDIATE; {self._schema} COMMIT;")
        return db

    def _path(self, key: str) -> str:
        """A plain string, which is cheaper than a `Path`: each turn needs several."""
        return f"{self._folder}/{key}.db"

    def _inode(self, key: str) -> int | None:
        with suppress(FileNotFoundError):
            return os.stat(self._path(key)).st_ino  # noqa: PTH116
        return None
