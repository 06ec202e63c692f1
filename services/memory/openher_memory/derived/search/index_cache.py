"""Keeps in memory the parts of an index that every search reads whole: traits and vectors."""

import sqlite3
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from openher_memory.derived.search.ranking import TRAITS, Array

_MAX_BYTES = 96 * 2**20
_OVERHEAD_BYTES = 1000  # for each index


class CachedFacts(NamedTuple):
    edition: int
    rows: Array
    vectors: bytes  # empty if no search has needed them


@dataclass(slots=True)
class CachedIndex:
    """The messages are in order of seq, in buffers that grow without being copied each turn."""

    pseudonym: str
    revision: int
    traits: bytearray = field(default_factory=bytearray)
    vectors: bytearray = field(default_factory=bytearray)
    facts: CachedFacts | None = None

    def size(self) -> int:
        fact_bytes = len(self.facts.vectors) if self.facts else 0
        return len(self.traits) + len(self.vectors) + fact_bytes + _OVERHEAD_BYTES


class IndexCache:
    def __init__(self) -> None:
        self._cached: LRUCache[str, CachedIndex] = LRUCache(_MAX_BYTES, CachedIndex.size)

    def load(
        self,
        key: str,
        db: sqlite3.Connection,
        *,
        pseudonym: str,
        revision: int,
        edition: int,
        dimensions: int,
    ) -> tuple[CachedIndex, CachedFacts]:
        """Read from `db` whatever is not cached yet. With no `dimensions`, read no vectors.

        `pseudonym`, `revision` and `edition` say what the file holds at this moment.
        """
        cached = self._cached.pop(key, None)  # its size is measured only as it is put back
        if cached is None or (cached.pseudonym, cached.revision) != (pseudonym, revision):
            cached = CachedIndex(pseudonym, revision)
        _read_new_messages(db, cached, dimensions)
        facts = cached.facts
        if facts is None or facts.edition != edition or (dimensions and not facts.vectors):
            facts = _read_facts(db, edition, dimensions)
            cached.facts = facts
        if cached.size() <= _MAX_BYTES:
            self._cached[key] = cached
        return cached, facts

    def drop(self, key: str) -> None:
        self._cached.pop(key, None)

    def drop_facts(self, key: str) -> None:
        if cached := self._cached.get(key):
            cached.facts = None


def _read_new_messages(db: sqlite3.Connection, cached: CachedIndex, dimensions: int) -> None:
    with_traits = len(cached.traits) // TRAITS.itemsize
    for (traits,) in db.execute("SELECT traits FROM items WHERE row > ?", [with_traits]):
        cached.traits += traits
    if dimensions:
        with_vectors = len(cached.vectors) // dimensions
        zeros = bytes(dimensions)
        for (vector,) in db.execute("SELECT vector FROM items WHERE row > ?", [with_vectors]):
            cached.vectors += vector or zeros


def _read_facts(db: sqlite3.Connection, edition: int, dimensions: int) -> CachedFacts:
    stored = db.execute("SELECT row, vector FROM items WHERE row < 0").fetchall()
    rows = np.array([row for row, _ in stored], int)
    zeros = bytes(dimensions)
    vectors = b"".join(vector or zeros for _, vector in stored) if dimensions else b""
    return CachedFacts(edition, rows, vectors)
