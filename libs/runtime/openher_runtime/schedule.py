"""Calls a service for the beings that are due, and for no others."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta

import structlog

from openher_contracts.base import Being
from openher_runtime.clock import Clock
from openher_runtime.store import Store

POLL_SECONDS = 1.0
TASK_NAME = "due"
_AT_ONCE = 64

Handler = Callable[[Being], Awaitable[object]]

log = structlog.get_logger()


class Schedule:
    """One due time for each being. It is handled at least once, on one replica at a time."""

    def __init__(self, store: Store, clock: Clock, name: str, *, seconds: float = 30) -> None:
        """`seconds` is how long a handler may take before its being falls due again."""
        self._store = store
        self._clock = clock
        self._name = name
        self._claim = timedelta(seconds=seconds)

    async def set(self, being: Being, at: datetime, *, with_commit: bool = False) -> None:
        """Set or move a being's due time. `with_commit` says that a commit follows at once."""
        await self._store.schedule(self._name, being.model_dump_json(), at, with_commit=with_commit)

    async def cancel(self, being: Being) -> None:
        await self._store.unschedule(self._name, being.model_dump_json())

    async def run(self, handler: Handler) -> None:
        """Call `handler` for each being as she falls due, for ever."""
        working: set[asyncio.Task[None]] = set()
        try:
            while True:
                room = _AT_ONCE - len(working)
                now = self._clock()
                until = now + self._claim
                due = await self._claim_due(now, until, room)
                for key in due:
                    task = asyncio.create_task(self._handle(handler, key, until), name=TASK_NAME)
                    working.add(task)
                    task.add_done_callback(working.discard)
                if len(due) == room and working:
                    await asyncio.wait(working, return_when=asyncio.FIRST_COMPLETED)
                else:
                    await asyncio.sleep(POLL_SECONDS)
        finally:
            for task in working:
                task.cancel()

    async def _claim_due(self, now: datetime, until: datetime, limit: int) -> list[str]:
        try:
            return await self._store.claim_due(self._name, now, until, limit)
        except Exception as error:
            log.warning("schedule unread", schedule=self._name, exc_info=error)
            return []

    async def _handle(self, handler: Handler, key: str, claimed_until: datetime) -> None:
        """A being whose handler fails falls due again when her claim lapses."""
        try:
            await handler(Being.model_validate_json(key))
            await self._store.settle(self._name, key, claimed_until)
        except Exception as error:
            log.warning("scheduled work failed", schedule=self._name, exc_info=error)
