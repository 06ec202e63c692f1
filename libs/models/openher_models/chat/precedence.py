"""Who gives way where a model is scarce: notes to a turn, and the critic under a rate limit."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from openher_models.chat.rest import Rest
from openher_models.chat.types import ChatModel

_FIRST_REST_SECONDS = 120
_LONGEST_REST_SECONDS = 3600


class GaveWay(Exception):
    """A background call was not made, or was cut off, for something that the user did."""


class Precedence:
    """The chains of a process share one. Its two blocks are for a server that runs one call."""

    def __init__(self) -> None:
        # While one of these lasts, the critic leaves that model alone.
        self.critic_rests = defaultdict[ChatModel, Rest](
            partial(Rest, first=_FIRST_REST_SECONDS, longest=_LONGEST_REST_SECONDS)
        )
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
