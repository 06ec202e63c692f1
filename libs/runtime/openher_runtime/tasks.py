"""Small patterns for concurrent work."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


@asynccontextmanager
async def running(*work: Coroutine[Any, Any, object]) -> AsyncIterator[None]:
    """Run `work` for as long as the block does. The first failure stops both, and is raised."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(each) for each in work]
            try:
                yield
            finally:
                for task in tasks:
                    _insist_on_cancelling(task)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


def _insist_on_cancelling(task: asyncio.Task[object]) -> None:
    """Cancel a task until it ends. Libraries built on `wait_for` can swallow a cancellation."""
    if task.cancel():
        asyncio.get_running_loop().call_later(0.5, _insist_on_cancelling, task)


@asynccontextmanager
async def repeating(beat: Callable[[], Awaitable[object]], *, every: float) -> AsyncIterator[None]:
    """Call `beat` at intervals for as long as the block runs."""

    async def repeat() -> None:
        while True:
            await asyncio.sleep(every)
            await beat()

    async with running(repeat()):
        yield


class Watchdog:
    """Notices silence. It counts short sleeps, not the time on a clock, so that a machine that was
    asleep, or an event loop that was busy, does not blame the other side.
    """

    _TICKS = 100

    def __init__(self, seconds: float) -> None:
        self._tick = seconds / self._TICKS
        self._silent = 0

    def feed(self) -> None:
        self._silent = 0

    async def run(self) -> None:
        """Raise `TimeoutError` once it has not been fed for that long."""
        while self._silent < self._TICKS:
            await asyncio.sleep(self._tick)
            self._silent += 1
        raise TimeoutError


class KeyedLocks:
    """A lock for each key in use, and nothing for the others."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def __getitem__(self, key: str) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())


class SerialExecutor:
    """Runs blocking work on one resource, a piece at a time.

    A trip to a thread costs more than a small query, so only slow work makes it.
    """

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, name)
        self._in_thread: asyncio.Future[Any] | None = None

    async def run(self, work: Callable[[], T], *, slow: bool = False) -> T:
        while self._in_thread and not self._in_thread.done():
            await asyncio.wait([self._in_thread])
        if not slow:
            return work()
        in_thread = asyncio.get_running_loop().run_in_executor(self._thread, work)
        self._in_thread = in_thread
        result = await asyncio.shield(in_thread)
        await asyncio.sleep(0)  # those who waited go before this caller's next piece
        return result

    def close(self) -> None:
        self._thread.shutdown()
