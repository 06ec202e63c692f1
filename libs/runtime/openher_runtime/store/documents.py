"""Typed documents and their logs, over any back end."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from typing import Generic, Literal, NamedTuple, TypeVar

from cachetools import LRUCache
from pydantic import ValidationError
from pydantic_core import from_json

from openher_contracts.base import Contract
from openher_runtime.errors import Unavailable, UnreadableState
from openher_runtime.store.base import Row, Store
from openher_runtime.tasks import KeyedLocks

_ATTEMPTS = 50
_BATCH = 500  # entries: more at once would hold up the event loop, or Redis


class Document(Contract):
    """What a service stores under one key. A new field needs a default."""

    format: Literal[1] = 1


class Entry(Document):
    """An item in a document's log, found by its position or its id."""

    seq: int
    id: str


D = TypeVar("D", bound=Document)
E = TypeVar("E", bound=Entry)
T = TypeVar("T", bound=Document)


class Change(NamedTuple, Generic[D]):
    """A document's next state, and what joins its log in the same commit."""

    document: D
    entries: Sequence[Entry] = ()
    clear: bool = False  # empty the log first


Decision = Change[D] | Awaitable[Change[D]]


def _rows(entries: Sequence[Entry]) -> list[Row]:
    return [Row(entry.seq, entry.id, entry.model_dump_json().encode()) for entry in entries]


def _readable_part(kind: type[D], data: bytes) -> D:
    """The fields of a damaged document that can still be read, and defaults for the rest."""
    fields = {}
    with suppress(ValueError, TypeError):
        for name, value in dict(from_json(data, allow_partial=True)).items():
            with suppress(ValidationError):
                kind.model_validate({name: value})
                fields[name] = value
    return kind.model_validate(fields)


class Documents(Generic[D]):
    """One service's documents of one kind, by key."""

    def __init__(self, store: Store, name: str, kind: type[D]) -> None:
        self._store = store
        self._name = name
        self._kind = kind
        self._locks = KeyedLocks()
        # A turn reads the same document many times, and comparing is cheaper than parsing.
        self._parsed: LRUCache[str, tuple[bytes, D]] = LRUCache(2**20, lambda pair: len(pair[0]))

    async def get(self, key: str) -> D | None:
        stored = await self._store.get(self._key(key))
        return self._document(key, stored.data) if stored else None

    async def exists(self, key: str) -> bool:
        """Whether there is such a document, even one that cannot be read."""
        return await self._store.get(self._key(key)) is not None

    async def update(
        self,
        key: str,
        decide: Callable[[D | None], Decision[D]],
        *,
        if_damaged: Callable[[D], Decision[D]] | None = None,
    ) -> Change[D]:
        """Load, decide and save atomically. `decide` may read the log; a conflict runs it again.

        `if_damaged` is for erasure: it decides in place of the error, given what can be read.
        """
        async with self._locks[key]:  # spares this process from conflicts with itself
            return await self._update(key, decide, if_damaged)

    async def _update(
        self,
        key: str,
        decide: Callable[[D | None], Decision[D]],
        if_damaged: Callable[[D], Decision[D]] | None,
    ) -> Change[D]:
        for _ in range(_ATTEMPTS):
            stored = await self._store.get(self._key(key))
            try:
                before = self._document(key, stored.data) if stored else None
            except UnreadableState:
                if not (stored and if_damaged):
                    raise
                before = None
                decision = if_damaged(_readable_part(self._kind, stored.data))
            else:
                decision = decide(before)
            change = decision if isinstance(decision, Change) else await decision
            if change.document is before and not change.entries:
                return change
            many = len(change.entries) > _BATCH
            rows = await asyncio.to_thread(_rows, change.entries) if many else _rows(change.entries)
            data = change.document.model_dump_json().encode()
            version = stored.version if stored else 0
            if await self._store.commit(self._key(key), version, data, rows, clear=change.clear):
                self._cache(key, data, change.document)
                return change
        raise Unavailable(f"{self._key(key)} is changing too quickly")

    async def delete(self, key: str, only_if: Callable[[D], bool] = lambda _: True) -> None:
        """Delete a document and its log. One that cannot be read goes too."""
        while stored := await self._store.get(self._key(key)):
            self._parsed.pop(key, None)
            with suppress(UnreadableState):
                if not only_if(self._parse(self._kind, key, stored.data)):
                    return
            await self._store.commit(self._key(key), stored.version, None)

    async def known(self, key: str, ids: Sequence[str]) -> set[str]:
        """Return those of `ids` that the document's log has."""
        return await self._store.known(self._key(key), ids) if ids else set()

    async def entries(self, key: str, kind: type[E], *, after: int, limit: int) -> list[E]:
        rows = await self._store.rows(self._key(key), after, limit)
        return [self._parse(kind, key, row.data) for row in rows]

    async def all_after(self, key: str, kind: type[E], seq: int) -> AsyncIterator[E]:
        while batch := await self.entries(key, kind, after=seq, limit=_BATCH):
            for entry in batch:
                yield entry
            seq = batch[-1].seq

    async def entries_at(self, key: str, kind: type[E], seqs: Iterable[int]) -> list[E]:
        wanted = [*seqs]
        return [
            self._parse(kind, key, row.data)
            for start in range(0, len(wanted), _BATCH)
            for row in await self._store.rows_at(self._key(key), wanted[start : start + _BATCH])
        ]

    async def entry(self, key: str, kind: type[E], id: str) -> E | None:
        row = await self._store.row(self._key(key), id)
        return self._parse(kind, key, row.data) if row else None

    def _key(self, key: str) -> str:
        return f"{self._name}:{key}"

    def _document(self, key: str, data: bytes) -> D:
        known, document = self._parsed.get(key, (None, None))
        if document is None or known != data:
            document = self._parse(self._kind, key, data)
            self._cache(key, data, document)
        return document

    def _cache(self, key: str, data: bytes, document: D) -> None:
        with suppress(ValueError):  # too large
            self._parsed[key] = data, document

    def _parse(self, kind: type[T], key: str, data: bytes) -> T:
        try:
            return kind.model_validate_json(data)
        except ValidationError:
            raise UnreadableState(f"{self._key(key)} is damaged or from a newer release") from None
