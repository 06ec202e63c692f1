"""Wakes a service for the beings that are due, and for no others."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta

import structlog

from openher_contracts.base import Being
from openher_runtime.clock import Clock
from openher_runtime.store import Store

POLL_SECONDS = 1.0
_AT_ONCE = 64

log = structlog.get_logger()


class Schedule:
    """One alarm a being. It rings at least once, on one replica at a time."""

    def __init__(self, store: Store, clock: Clock, name: str, *, seconds: float = 30) -> None:
        """`seconds` is how long a waking may take before it is tried again."""
        self._claim = timedelta(seconds=seconds)
        self._store, self._clock, self._name = store, clock, name

    async def set(self, being: Being, at: datetime) -> None:
        await self._store.schedule(self._name, being.model_dump_json(), at)

    async def cancel(self, being: Being) -> None:
        await self._store.unschedule(self._name, being.model_dump_json())

    async def run(self, wake: Callable[[Being], Awaitable[object]]) -> None:
        """Run for ever. A being whose `wake` fails is tried again when its claim lapses."""
        awake: set[asyncio.Task[None]] = set()
        try:
            while True:
                now, due, room = self._clock(), [], _AT_ONCE - len(awake)
                try:
                    due = await self._store.claim_due(self._name, now, now + self._claim, room)
                except Exception as error:
                    log.warning("alarms unread", schedule=self._name, exc_info=error)
                for key in due:
                    waking = self._wake(wake, key, now + self._claim)
                    awake.add(task := asyncio.create_task(waking, name="alarm"))
                    task.add_done_callback(awake.discard)
                if len(due) == room and awake:
                    await asyncio.wait(awake, return_when=asyncio.FIRST_COMPLETED)
                else:
                    await asyncio.sleep(POLL_SECONDS)
        finally:
            for task in awake:
                task.cancel()

    async def _wake(
        self, wake: Callable[[Being], Awaitable[object]], key: str, claim: datetime
    ) -> None:
        try:
            await wake(Being.model_validate_json(key))
            await self._store.settle(self._name, key, claim)
        except Exception as error:
            log.warning("alarm failed", schedule=self._name, exc_info=error)
