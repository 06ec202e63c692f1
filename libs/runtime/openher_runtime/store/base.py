"""What a back end must do."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

PURGE_POLL_SECONDS = 1.0


class Versioned(NamedTuple):
    version: int
    data: bytes


class Row(NamedTuple):
    """An entry in a document's log, found by position or by id."""

    seq: int
    id: str
    data: bytes


class Saved(NamedTuple):
    """A document with its whole log, as a backup holds it."""

    key: str
    data: bytes
    rows: list[Row]


class Due(NamedTuple):
    name: str
    key: str
    at: float


def owner(key: str) -> str:
    """A key is `kind:owner`. One owner's documents are kept together."""
    return key.rpartition(":")[2]


class Store(Protocol):
    async def get(self, key: str) -> Versioned | None: ...

    async def commit(
        self,
        key: str,
        expected: int,
        data: bytes | None,
        rows: Sequence[Row] = (),
        *,
        clear: bool = False,
    ) -> bool:
        """Save a document and rows of its log, all or nothing. A row replaces one with its id.

        `clear` empties the log first, and `None` for `data` deletes both. False if the version is
        no longer `expected`, which is 0 for a new document. Once it returns, the change is on disk.
        """

    async def rows(self, key: str, after: int, limit: int) -> list[Row]:
        """Part of a document's log, oldest first."""

    async def rows_at(self, key: str, seqs: Sequence[int]) -> list[Row]:
        """The log's rows at those positions, in the order asked for. Missing ones are left out."""

    async def row(self, key: str, id: str) -> Row | None: ...

    async def known(self, key: str, ids: Sequence[str]) -> set[str]:
        """Those of `ids` that a document's log has."""

    async def unschedule(self, index: str, key: str) -> None: ...

    async def schedule(
        self, index: str, key: str, at: datetime, *, with_commit: bool = False
    ) -> None:
        """Set or move the time at which `key` is due. Once it returns, the change is on disk.

        With `with_commit` it need only be so by the end of the next commit, whose sync it shares.
        """

    async def claim_due(self, index: str, now: datetime, until: datetime, limit: int) -> list[str]:
        """Take the keys that are due. They fall due again at `until`, unless settled or moved."""

    async def settle(self, index: str, key: str, until: datetime) -> None:
        """Drop a claimed key, unless it has been scheduled since the claim."""

    async def acquire(self, name: str, holder: str, seconds: float) -> bool:
        """Take or renew a lease. False while someone else holds it."""

    async def release(self, name: str, holder: str) -> None: ...

    async def count(self, name: str, seconds: float) -> int:
        """Add one to a counter that lapses `seconds` after its first use, and return it."""

    def listing(self) -> AsyncIterator[str]:
        """Yield every document's key, perhaps more than once. For backups only."""

    async def snapshot(self, keys: Sequence[str]) -> list[Saved]:
        """One owner's documents and logs, as they were at a single moment."""

    def due_times(self) -> AsyncIterator[Due]: ...

    async def purge(self) -> None:
        """Have what has been deleted taken off the disk. What takes long is left for later."""

    async def finish_purges(self) -> None:
        """Do what `purge` left for later, in this process or an earlier one. Runs for ever."""

    async def ping(self) -> None: ...

    async def close(self) -> None: ...
