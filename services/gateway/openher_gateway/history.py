"""Reads a conversation's messages from memory, and her state from the genome."""

import asyncio
from collections.abc import AsyncIterator
from typing import Generic, Self, TypeVar

from openher_contracts.base import Being
from openher_contracts.bus.queries import Page, ReadMessages, ReadState, ReadStatus, Status
from openher_contracts.bus.requests import Query
from openher_contracts.messages import Message
from openher_contracts.vocabulary import BeingState
from openher_gateway.users.profiles import Profiles
from openher_runtime.bus import Bus

P = TypeVar("P", bound=Page)

PAGE_SIZE = 100  # messages, which may be 6 MB


class Pages(Generic[P]):
    """Iterates over the pages of a query that has an `after` field.

    It is no generator, which would keep each large page in memory until the next had come.
    """

    def __init__(self, bus: Bus, first: Query[P]) -> None:
        self.has_more = True
        self._bus = bus
        self._query = first

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> P:
        if not self.has_more:
            raise StopAsyncIteration
        page = await self._bus.request(self._query)
        self.has_more = page.more
        self._query = self._query.but(after=page.through)
        return page


class History:
    def __init__(self, bus: Bus, profiles: Profiles) -> None:
        self._bus = bus
        self._profiles = profiles

    async def status(self, being: Being) -> Status:
        return await self._bus.request(ReadStatus(being=being))

    def pages(self, being: Being, after: int, size: int = PAGE_SIZE) -> Pages[Page]:
        return Pages(self._bus, ReadMessages(being=being, after=after, limit=size))

    async def messages_after(self, being: Being, after: int, limit: int) -> AsyncIterator[Message]:
        """Yield up to `limit` messages, oldest first."""
        async for page in self.pages(being, after, min(limit, PAGE_SIZE)):
            for message in page.messages[:limit]:
                yield message
            limit -= len(page.messages)
            if limit <= 0:
                return

    async def messages_before(
        self, being: Being, before: int, limit: int
    ) -> AsyncIterator[Message]:
        """Yield up to `limit` messages, newest first."""
        status = await self.status(being)
        end = min(before - 1, status.seq)
        step = min(limit, PAGE_SIZE)
        while end > 0 and limit > 0:  # deleted messages leave gaps, so a page may be short
            start = max(end - step, 0)
            page = await anext(self.pages(being, after=start, size=end - start))
            for message in reversed(page.messages[-limit:]):
                yield message
            end = start
            limit -= len(page.messages)

    async def state(self, being: Being) -> BeingState:
        """Return her drives as of now, and her signals for an ordinary moment."""
        status, profile = await asyncio.gather(self.status(being), self._profiles.get(being.user))
        return await self._bus.request(
            ReadState(
                being=being,
                generation=status.generation,
                relationship=status.relationship,
                timezone=profile.timezone,
            )
        )
