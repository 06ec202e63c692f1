"""Stops work on a turn once a newer turn of the same being arrives, or its time is up.

This only saves model calls, and sees only this process. Memory decides which turn may speak.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from openher_contracts.base import Being
from openher_contracts.bus.events import Turn
from openher_models.chat.types import ModelError


class Superseded(Exception):
    """This turn is no longer wanted, as when the user writes again and a newer one answers all."""


class _Running(NamedTuple):
    attempt: int
    timeout: asyncio.Timeout


class RunningTurns:
    def __init__(self, *, timeout: float) -> None:
        """`timeout` is for a whole reply. That may take several calls, each with its own limit."""
        self._seconds = timeout
        self._by_being: dict[str, _Running] = {}

    @asynccontextmanager
    async def newest_only(self, being: Being, turn: Turn) -> AsyncIterator[None]:
        """Run the block as the being's one turn, and stop the block of an older one.

        Raises `Superseded` if a newer turn is running or starts, and `ModelError` when time is up.
        """
        if other := self._by_being.get(being.key):
            if other.attempt > turn.attempt:
                raise Superseded
            if not other.timeout.expired():
                other.timeout.reschedule(0)
        ours = _Running(turn.attempt, asyncio.timeout(self._seconds))
        self._by_being[being.key] = ours
        try:
            async with ours.timeout:
                yield
        except TimeoutError:
            if self._by_being.get(being.key) is not ours:
                raise Superseded from None
            message = f"The model had not finished after {self._seconds:g} seconds."
            raise ModelError("model_timeout", message) from None
        finally:
            if self._by_being.get(being.key) is ours:
                del self._by_being[being.key]
