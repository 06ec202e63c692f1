"""A being's search index: keywords and embeddings, in a SQLite file of its own.

It is derived from the store, so a file that is damaged or out of date is just built again.
Messages and facts share its tables: a message's row is its seq, and a fact's is minus its seq.
"""

import json
import shutil
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from openher_contracts.base import digest
from openher_memory.derived.search.index_cache import CachedFacts, CachedIndex, IndexCache
from openher_memory.derived.search.index_files import IndexFiles
from openher_memory.derived.search.question import Question
from openher_memory.derived.search.ranking import (
    TRAITS,
    Array,
    FactsWanted,
    Hit,
    rank_facts,
    rank_messages,
)
from openher_memory.derived.search.terms import spaced
from openher_memory.derived.search.vectors import cosines, pack
from openher_models.local_embeddings import Embedding

# Any change to this text has every index built again. The `progress` table is one `Progress`.
_SCHEMA = """
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
    text, columnsize=0, tokenize="porter unicode61 remove_diacritics 2 categories 'L* M* N*'");
CREATE TABLE IF NOT EXISTS items (row INTEGER PRIMARY KEY, traits BLOB, vector BLOB);
CREATE TABLE IF NOT EXISTS names (name TEXT PRIMARY KEY, is_user);
CREATE TABLE IF NOT EXISTS speakers (row INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE IF NOT EXISTS links (link TEXT, seq INTEGER, PRIMARY KEY (link, seq)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS links_by_fact ON links (seq);
CREATE TABLE IF NOT EXISTS progress (talk, revision, seq, facts);
INSERT OR IGNORE INTO progress (rowid, talk, revision, seq, facts) VALUES (1, '', 0, 0, 0);
"""
_ADD_WORDS = "INSERT INTO words (rowid, text) VALUES (?, ?)"
_MAX_NAMES = 8


class Progress(NamedTuple):
    """How far an index has followed its conversation and its facts."""

    pseudonym: str = ""  # the conversation's, which is new when the user starts over
    revision: int = 0  # the conversation's
    seq: int = 0  # of the last message
    edition: int = 0  # of the facts


class IndexConflict(Exception):
    """Another replica that shares the folder has written to the index first."""


class Speaker(NamedTuple):
    """Who said an imported message."""

    name: str
    is_user: bool


class IndexEntry(NamedTuple):
    """A message or a fact, ready to be added to an index."""

    row: int
    text: str
    vector: Embedding | None
    traits: bytes = b""  # of a message: one record of `TRAITS`
    speaker: Speaker | None = None


class SearchResult(NamedTuple):
    """Each list has the best first."""

    facts: list[Hit]
    messages: list[Hit]


class Indexes:
    """All beings' indexes, by key. Blocking, and for one thread at a time.

    Replicas on one machine may share a folder. `made_with` names whatever else the contents depend
    on, such as the embedding model: indexes that were made with anything else are deleted.
    """

    def __init__(self, folder: Path, *made_with: str) -> None:
        version = digest(_SCHEMA, str(TRAITS), *made_with)
        for other in folder.glob("[0-9a-f]" * len(version)):
            if other.name != version:
                shutil.rmtree(other, ignore_errors=True)
        self._cache = IndexCache()
        self._files = IndexFiles(folder / version, _SCHEMA, on_gone=self._cache.drop)

    def keys(self) -> list[str]:
        return self._files.keys()

    def progress(self, key: str) -> Progress | None:
        """`None` if there is no such index."""
        if not self._files.exists(key):
            return None
        with self._files.open(key) as db:
            return _read_progress(db)

    def speaker_names(self, key: str) -> dict[str, bool]:
        """The names in imported messages, and whether each is the user's."""
        with self._files.open(key) as db:
            names = db.execute("SELECT * FROM names LIMIT ?", [_MAX_NAMES])
            return {name: bool(is_user) for name, is_user in names}

    def fact_texts(self, key: str, seqs: Collection[int] | None = None) -> dict[int, str]:
        """Those facts, or all, by seq, with their texts as `spaced` left them."""
        sql = "SELECT -rowid, text FROM words WHERE rowid"
        with self._files.open(key) as db:
            if seqs is None:
                return dict(db.execute(f"{sql} < 0"))
            return dict(
                db.execute(f"{sql} IN (SELECT -value FROM json_each(?))", [json.dumps([*seqs])])
            )

    def facts_with(
        self, key: str, links: Sequence[str], terms: Sequence[str] = ()
    ) -> tuple[Progress, set[int]]:
        """The seqs of the facts that have any of the links or terms, as of that progress."""
        linked = "SELECT seq FROM links WHERE link IN (SELECT value FROM json_each(?))"
        worded = "SELECT -rowid FROM words WHERE words MATCH ? AND rowid < 0"
        with self._files.open(key) as db:
            db.execute("BEGIN")
            seqs = {seq for (seq,) in db.execute(linked, [json.dumps(links)])}
            for term in terms:
                seqs.update(seq for (seq,) in db.execute(worded, [term]))
            return _read_progress(db), seqs

    def write(
        self,
        key: str,
        before: Progress,
        after: Progress,
        *,
        add: Sequence[IndexEntry] = (),
        remove: Sequence[int] = (),
        links: Mapping[int, Sequence[str]] | None = None,
    ) -> None:
        """Remove rows, add items, replace facts' `links` and record the progress, all at once.

        It raises `IndexConflict`, and changes nothing, unless the index is still at `before`.
        """
        with self._files.open(key) as db:
            db.execute("BEGIN IMMEDIATE")
            stored = _read_progress(db)
            is_first_write = not stored.seq and not before.seq
            if stored != before and not is_first_write:
                raise IndexConflict
            if any(row > 0 for row in remove):
                self._cache.drop(key)
            elif remove or any(item.row < 0 for item in add):
                self._cache.drop_facts(key)
            if remove:
                _remove(db, remove)
            _add(db, add)
            _replace_links(db, links or {})
            db.execute("UPDATE progress SET (talk, revision, seq, facts) = (?, ?, ?, ?)", after)
        if remove:
            self._files.overwrite_free_space(key)

    def delete(self, key: str) -> None:
        self._files.delete(key)

    def close(self) -> None:
        self._files.close()

    def holding(self, key: str, terms: Sequence[str]) -> list[Array]:
        """For each term, the rows that hold it."""
        with self._files.open(key) as db:
            return [_rows_matching(db, term) for term in terms]

    def search(
        self,
        key: str,
        question: Question,
        vector: Embedding | None,
        *,
        close: float,
        through: int,
        limit: int,
        facts_wanted: FactsWanted,
    ) -> SearchResult:
        """Find facts, and up to `limit` of the messages up to seq `through`.

        `vector` is the question's, and `close` the cosine above which another is close to it.
        """
        with self._files.open(key) as db:
            db.execute("BEGIN")
            matches = [_rows_matching(db, term) for term in question.terms]
            progress = _read_progress(db)
            cached, facts = self._cache.load(
                key,
                db,
                pseudonym=progress.pseudonym,
                revision=progress.revision,
                edition=progress.edition,
                dimensions=0 if vector is None else len(vector),
            )
        return SearchResult(
            _best_facts(facts, matches, vector, facts_wanted, close=close),
            _best_messages(
                cached, matches, vector, question, close=close, through=through, limit=limit
            ),
        )


def holding_among(texts: Mapping[int, str], terms: Sequence[str]) -> list[Array]:
    """For each term, the rows that hold it, among `texts` that are in no index yet."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(_SCHEMA)
        db.executemany(_ADD_WORDS, ((row, spaced(text)) for row, text in texts.items()))
        return [_rows_matching(db, term) for term in terms]


def _best_facts(
    facts: CachedFacts,
    matches: Sequence[Array],
    vector: Embedding | None,
    wanted: FactsWanted,
    *,
    close: float,
) -> list[Hit]:
    if len(facts.rows) == 0:
        return []
    closeness = None if vector is None else cosines(facts.vectors, vector)
    positions = [np.flatnonzero(np.isin(facts.rows, rows[rows < 0])) for rows in matches]
    return rank_facts(-facts.rows, positions, closeness, wanted, close=close)


def _best_messages(
    cached: CachedIndex,
    matches: Sequence[Array],
    vector: Embedding | None,
    question: Question,
    *,
    close: float,
    through: int,
    limit: int,
) -> list[Hit]:
    # A copy, since a buffer cannot grow while an array looks into it.
    traits = np.frombuffer(cached.traits, TRAITS)[:through].copy()
    if len(traits) == 0:
        return []
    closeness = None if vector is None else cosines(cached.vectors, vector)[:through]
    positions = [rows[(rows > 0) & (rows <= len(traits))] - 1 for rows in matches]
    return rank_messages(traits, positions, closeness, question, close=close, limit=limit)


def _read_progress(db: sqlite3.Connection) -> Progress:
    return Progress(*db.execute("SELECT * FROM progress").fetchone())


def _rows_matching(db: sqlite3.Connection, term: str) -> Array:
    """The rows come as one string, which is far quicker to read than one result for each."""
    sql = "SELECT group_concat(rowid) FROM words WHERE words MATCH ?"
    [joined] = db.execute(sql, [term]).fetchone()
    return np.fromstring(joined or "", np.int64, sep=",")


def _add(db: sqlite3.Connection, items: Sequence[IndexEntry]) -> None:
    rows = [
        (item.row, item.traits, None if item.vector is None else pack(item.vector))
        for item in items
    ]
    added = db.executemany("INSERT OR IGNORE INTO items VALUES (?, ?, ?)", rows).rowcount
    if added < len(rows):  # the only sign of a rival batch of facts, which may leave no progress
        raise IndexConflict
    db.executemany(_ADD_WORDS, [(item.row, spaced(item.text)) for item in items if item.text])
    speakers = {item.row: item.speaker for item in items if item.speaker}
    db.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", speakers.values())
    names = [(row, speaker.name) for row, speaker in speakers.items()]
    db.executemany("INSERT INTO speakers VALUES (?, ?)", names)


def _replace_links(db: sqlite3.Connection, links: Mapping[int, Sequence[str]]) -> None:
    db.executemany("DELETE FROM links WHERE seq = ?", [(seq,) for seq in links])
    pairs = [(link, seq) for seq, each in links.items() for link in each]
    db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?)", pairs)


def _remove(db: sqlite3.Connection, rows: Sequence[int]) -> None:
    """A fact goes whole. A message keeps its row, so that positions hold, but none of its text."""
    parameters = [(row,) for row in rows]
    db.executemany("DELETE FROM words WHERE rowid = ?", parameters)
    db.executemany("DELETE FROM items WHERE row = ? AND row < 0", parameters)
    if db.executemany("DELETE FROM speakers WHERE row = ?", parameters).rowcount:
        db.execute("DELETE FROM names WHERE name NOT IN (SELECT name FROM speakers)")
    for row in rows:
        if row > 0:
            _make_unfindable(db, row)
    db.execute("INSERT INTO words (words) VALUES ('optimize')")  # drops the deleted terms


def _make_unfindable(db: sqlite3.Connection, row: int) -> None:
    [(stored,)] = db.execute("SELECT traits FROM items WHERE row = ?", [row])
    traits = np.frombuffer(stored, TRAITS).copy()
    traits["findable"] = False
    sql = "UPDATE items SET (traits, vector) = (?, NULL) WHERE row = ?"
    db.execute(sql, [traits.tobytes(), row])
