"""Work that only one replica may do at a time."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from openher_runtime.errors import Unavailable
from openher_runtime.store.base import Store
from openher_runtime.tasks import repeating


class LeaseLost(Unavailable):
    """Another replica holds the lease."""


@asynccontextmanager
async def lease(
    store: Store, name: str, seconds: float, *, linger: bool = True
) -> AsyncIterator[None]:
    """Hold `name` while the block runs, and stop the block if the lease is lost.

    With `linger`, success leaves it to lapse, which keeps a duplicate out until the result is in.
    """
    holder = secrets.token_hex(8)

    async def hold() -> None:
        if not await store.acquire(name, holder, seconds):
            raise LeaseLost(f"another replica holds {name}")

    await hold()
    try:
        async with repeating(hold, every=seconds / 4):
            yield
    except BaseException:
        linger = False
        raise
    finally:
        if not linger:
            await store.release(name, holder)
