"""A being's search index: keywords and embeddings, in a SQLite file of its own.

It is derived from the store, so a file that is damaged or out of date is just built again.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from openher_contracts.base import digest
from openher_memory.derived.search.question import Question
from openher_memory.derived.search.ranking import TRAITS, Array, Hit, rank, rank_facts
from openher_memory.derived.search.terms import spaced
from openher_models.embeddings import Embedding
from openher_runtime.store.sqlite_gaps import clear_gaps

# A message's row is its seq, and a fact's is minus its seq.
_SCHEMA = """
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
    text, columnsize=0, tokenize="porter unicode61 remove_diacritics 2 categories 'L* M* N*'");
CREATE TABLE IF NOT EXISTS items (row INTEGER PRIMARY KEY, traits BLOB, vector BLOB);
CREATE TABLE IF NOT EXISTS names (name TEXT PRIMARY KEY, is_user);
CREATE TABLE IF NOT EXISTS speakers (row INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE IF NOT EXISTS progress (talk, revision, seq, facts);
INSERT OR IGNORE INTO progress (rowid, talk, revision, seq, facts) VALUES (1, '', 0, 0, 0);
"""
_ADD_WORDS = "INSERT INTO words (rowid, text) VALUES (?, ?)"
_CACHE_BYTES = 96 * 2**20
_OPEN_FILES = 64
_MAX_NAMES = 8
_BUSY_SECONDS = 1


class Progress(NamedTuple):
    """How far an index has followed its conversation."""

    conversation: str = ""  # its pseudonym, which is new when they start over
    revision: int = 0
    seq: int = 0
    facts: int = 0


class Outrun(Exception):
    """Another replica that shares the folder has moved the index on."""


class Item(NamedTuple):
    row: int
    text: str
    vector: Embedding | None
    traits: bytes = b""
    speaker: tuple[str, bool] | None = None  # an imported name, and whether it is the user's


class Found(NamedTuple):
    facts: list[int]
    messages: list[Hit]


class _Facts(NamedTuple):
    edition: int
    rows: Array
    vectors: bytes


@dataclass(slots=True)
class _Loaded:
    """The messages' traits and vectors, in buffers that grow without being copied each turn."""

    version: tuple[str, int]  # the conversation and revision that they are of
    traits: bytearray = field(default_factory=bytearray)
    vectors: bytearray = field(default_factory=bytearray)
    facts: _Facts | None = None

    def size(self) -> int:
        facts = len(self.facts.vectors) if self.facts else 0
        return len(self.traits) + len(self.vectors) + facts + 1000


class _File(NamedTuple):
    db: sqlite3.Connection
    inode: int | None


class _Files(LRUCache[str, _File]):
    def pop(self, key: str, *default: Any) -> Any:
        if file := super().pop(key, None):
            file.db.close()
        return file


class Indexes:
    """Blocking, and for one thread at a time. Replicas on one machine may share a folder."""

    def __init__(self, folder: Path, *made_with: str) -> None:
        self._folder = folder / digest(_SCHEMA, str(TRAITS), *made_with)
        for outdated in {*folder.glob("[0-9a-f]" * len(self._folder.name))} - {self._folder}:
            shutil.rmtree(outdated, ignore_errors=True)
        self._loaded: LRUCache[str, _Loaded] = LRUCache(_CACHE_BYTES, _Loaded.size)
        self._files: LRUCache[str, _File] = _Files(_OPEN_FILES)

    def keys(self) -> list[str]:
        return [file.stem for file in self._folder.glob("*.db")]

    def progress(self, key: str) -> Progress | None:
        if self._inode(key) is None:
            self._let_go(key)
            return None
        with self._open(key) as db:
            return _progress(db)

    def names(self, key: str) -> dict[str, bool]:
        with self._open(key) as db:
            found = db.execute("SELECT * FROM names LIMIT ?", [_MAX_NAMES])
            return {name: bool(is_user) for name, is_user in found}

    def facts(self, key: str, after: int = 0) -> dict[int, str]:
        with self._open(key) as db:
            return dict(db.execute("SELECT -rowid, text FROM words WHERE rowid < ?", [-after]))

    def write(
        self,
        key: str,
        before: Progress,
        progress: Progress,
        *,
        add: Sequence[Item] = (),
        remove: Sequence[int] = (),
    ) -> None:
        with self._open(key) as db:
            db.execute("BEGIN IMMEDIATE")
            found = _progress(db)
            if found != before and (found.seq or before.seq):
                raise Outrun
            self._remove(db, remove)
            if any(row > 0 for row in remove):
                self._loaded.pop(key, None)
            elif key in self._loaded and (remove or any(item.row < 0 for item in add)):
                self._loaded[key].facts = None
            vectors = [None if item.vector is None else _packed(item.vector) for item in add]
            rows = [(item.row, item.traits, v) for item, v in zip(add, vectors, strict=True)]
            added = db.executemany("INSERT OR IGNORE INTO items VALUES (?, ?, ?)", rows).rowcount
            if added < len(rows):  # a batch of facts leaves the progress as it was
                raise Outrun
            texts = [(item.row, spaced(item.text)) for item in add if item.text]
            db.executemany(_ADD_WORDS, texts)
            named = {item.row: item.speaker for item in add if item.speaker}
            db.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", named.values())
            speakers = [(row, name) for row, (name, _) in named.items()]
            db.executemany("INSERT INTO speakers VALUES (?, ?)", speakers)
            db.execute("UPDATE progress SET (talk, revision, seq, facts) = (?, ?, ?, ?)", progress)
        if remove:
            self._clear_gaps(key)

    def _clear_gaps(self, key: str) -> None:
        """The file closes after the transaction ends, since closing it drops SQLite's locks."""
        with (
            suppress(FileNotFoundError),  # another replica has deleted it
            Path(self._path(key)).open("r+b") as file,
            self._open(key) as db,
        ):
            db.execute("BEGIN IMMEDIATE")
            is_locked = os.fstat(file.fileno()).st_ino == self._files[key].inode  # not replaced
            page = 1 if is_locked else None
            while page:
                page = clear_gaps(db, file.fileno(), page)

    def delete(self, key: str) -> None:
        self._let_go(key)
        for file in (self._path(key), f"{self._path(key)}-journal"):
            Path(file).unlink(missing_ok=True)

    def close(self) -> None:
        for key in [*self._files]:
            self._let_go(key)

    def holding(self, key: str, terms: Sequence[str]) -> list[Array]:
        """For each term, the rows that hold it."""
        with self._open(key) as db:
            return [_matches(db, term) for term in terms]

    def search(
        self,
        key: str,
        question: Question,
        vector: Embedding | None,
        *,
        close: float,
        through: int,
        limit: int,
    ) -> Found:
        with self._open(key) as db:
            db.execute("BEGIN")
            matches = [_matches(db, term) for term in question.terms]
            loaded, facts = self._load(key, db, 0 if vector is None else len(vector))
        closeness = None if vector is None else _cosines(facts.vectors, vector)
        holding = [np.flatnonzero(np.isin(facts.rows, found[found < 0])) for found in matches]
        best = -facts.rows[rank_facts(len(facts.rows), holding, closeness, close)[:limit]]
        if not len(traits := np.frombuffer(loaded.traits, TRAITS)[:through].copy()):
            return Found(best.tolist(), [])
        closeness = None if vector is None else _cosines(loaded.vectors, vector)[:through]
        rows = [found[(found > 0) & (found <= len(traits))] - 1 for found in matches]
        hits = rank(traits, rows, closeness, question, close=close, limit=limit)
        return Found(best.tolist(), hits)

    def _load(self, key: str, db: sqlite3.Connection, width: int) -> tuple[_Loaded, _Facts]:
        """`width` is a vector's, or 0 if none is wanted."""
        loaded, progress, blank = self._loaded.pop(key, None), _progress(db), bytes(width)
        if loaded is None or loaded.version != progress[:2]:
            loaded = _Loaded(progress[:2])
        new = "SELECT {} FROM items WHERE row > ?"
        for (traits,) in db.execute(new.format("traits"), [len(loaded.traits) // TRAITS.itemsize]):
            loaded.traits += traits
        if width:
            for (stored,) in db.execute(new.format("vector"), [len(loaded.vectors) // width]):
                loaded.vectors += stored or blank
        facts = loaded.facts
        if not facts or facts.edition != progress.facts or (width and not facts.vectors):
            found = db.execute("SELECT row, vector FROM items WHERE row < 0").fetchall()
            vectors = b"".join(stored or blank for _, stored in found) if width else b""
            facts = _Facts(progress.facts, np.array([row for row, _ in found], int), vectors)
            loaded.facts = facts
        if loaded.size() <= _CACHE_BYTES:
            self._loaded[key] = loaded
        return loaded, facts

    def _remove(self, db: sqlite3.Connection, rows: Sequence[int]) -> None:
        """A message keeps its row, so that positions hold, but nothing of its text."""
        if not rows:
            return
        db.executemany("DELETE FROM words WHERE rowid = ?", zip(rows))
        db.executemany("DELETE FROM items WHERE row = ? AND row < 0", zip(rows))
        if db.executemany("DELETE FROM speakers WHERE row = ?", zip(rows)).rowcount:
            db.execute("DELETE FROM names WHERE name NOT IN (SELECT name FROM speakers)")
        for row in (row for row in rows if row > 0):
            [(stored,)] = db.execute("SELECT traits FROM items WHERE row = ?", [row])
            traits = np.frombuffer(stored, TRAITS).copy()
            traits["findable"] = False
            db.execute(
                "UPDATE items SET (traits, vector) = (?, NULL) WHERE row = ?",
                [traits.tobytes(), row],
            )
        db.execute("INSERT INTO words (words) VALUES ('optimize')")  # drops the deleted terms

    def _path(self, key: str) -> str:
        return f"{self._folder}/{key}.db"

    def _inode(self, key: str) -> int | None:
        with suppress(FileNotFoundError):
            return os.stat(self._path(key)).st_ino  # noqa: PTH116
        return None

    def _let_go(self, key: str) -> None:
        self._loaded.pop(key, None)
        self._files.pop(key, None)

    def _connection(self, key: str) -> sqlite3.Connection:
        """Kept open, unless another replica has deleted or replaced the file."""
        if file := self._files.get(key):
            if file.inode == self._inode(key):
                return file.db
            self._let_go(key)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        db = sqlite3.connect(self._path(key), timeout=_BUSY_SECONDS, check_same_thread=False)
        self._files[key] = _File(db, self._inode(key))
        db.executescript("PRAGMA synchronous=OFF; PRAGMA secure_delete=ON; PRAGMA cache_size=32")
        if not db.execute("SELECT 1 FROM sqlite_schema").fetchall():
            self._loaded.pop(key, None)
            db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} COMMIT;")
        return db

    @contextmanager
    def _open(self, key: str) -> Iterator[sqlite3.Connection]:
        try:
            with self._connection(key) as db:
                yield db
        except sqlite3.DatabaseError as error:
            self._files.pop(key, None)
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                self.delete(key)
            raise


def holding_among(texts: Mapping[int, str], terms: Sequence[str]) -> list[Array]:
    """As `Indexes.holding`, for rows that no index has yet."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(_SCHEMA)
        db.executemany(_ADD_WORDS, ((row, spaced(text)) for row, text in texts.items()))
        return [_matches(db, term) for term in terms]


def _progress(db: sqlite3.Connection) -> Progress:
    return Progress(*db.execute("SELECT * FROM progress").fetchone())


def _matches(db: sqlite3.Connection, term: str) -> Array:
    sql = "SELECT group_concat(rowid) FROM words WHERE words MATCH ?"
    return np.fromstring(db.execute(sql, [term]).fetchone()[0] or "", np.int64, sep=",")


def _packed(vector: Embedding) -> bytes:
    return (vector * 127).round().astype(np.int8).tobytes()


def _cosines(packed: bytes | bytearray, vector: Embedding) -> Array:
    """In slices that fit the processor's cache once they are floats."""
    matrix, query = (
        np.frombuffer(packed, np.int8).reshape(-1, len(vector)),
        vector / np.float32(127),
    )
    parts = [matrix[at : at + 256].astype(np.float32) @ query for at in range(0, len(matrix), 256)]
    return np.concatenate([*parts, np.zeros(0, np.float32)])
