"""On a server that answers one call at a time, background work gives way to a waiting user."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class GaveWay(Exception):
    """A background call was not made, or was cut off, since a user is waiting for the model."""


class Precedence:
    def __init__(self) -> None:
        self._urgent = 0
        self._background: set[asyncio.Timeout] = set()

    @asynccontextmanager
    async def urgent(self) -> AsyncIterator[None]:
        while self._background:
            self._background.pop().reschedule(0)
        self._urgent += 1
        try:
            yield
        finally:
            self._urgent -= 1

    @asynccontextmanager
    async def background(self) -> AsyncIterator[None]:
        """Run the block unless an urgent one is running or starts: then raise `GaveWay`."""
        if self._urgent:
            raise GaveWay
        interruption = asyncio.timeout(None)
        try:
            async with interruption:
                self._background.add(interruption)
                yield
        except TimeoutError:
            if interruption.expired():
                raise GaveWay from None
            raise
        finally:
            self._background.discard(interruption)
