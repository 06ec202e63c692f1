"""Reads the log of any stored document, in pages that keep the store responsive."""

from collections.abc import AsyncIterator

from openher_runtime.store.base import Row, Store

# The kind of document whose rows are files. They are megabytes each, and Redis serves nobody else
# while it copies them.
MEDIA = "media"

_FILES_AT_ONCE = 2
_ROWS_AT_ONCE = 500


def kind_of(key: str) -> str:
    return key.partition(":")[0]


def rows_at_once(key: str) -> int:
    """How many rows of this document's log to read or write in one trip."""
    return _FILES_AT_ONCE if kind_of(key) == MEDIA else _ROWS_AT_ONCE


async def read_log(store: Store, key: str) -> AsyncIterator[Row]:
    after = 0
    while rows := await store.rows(key, after, rows_at_once(key)):
        for row in rows:
            yield row
        after = rows[-1].seq
