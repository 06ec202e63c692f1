"""Signs of life during long work, so that the other side soon learns when a replica has died."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from openher_runtime.bus.subscriptions import subscribed
from openher_runtime.tasks import Watchdog, running

BEAT_SECONDS = 1.0
SILENCE_SECONDS = 8.0
HEADER = "Heartbeat"


@asynccontextmanager
async def expect_heartbeats(client: Client) -> AsyncIterator[dict[str, str]]:
    """Yield headers that ask for heartbeats. Without them, the block ends in `TimeoutError`."""
    watchdog = Watchdog(SILENCE_SECONDS)

    async def on_beat(_: Msg) -> None:
        watchdog.feed()

    inbox = client.new_inbox()
    async with subscribed(client, inbox, on_beat), running(watchdog.run()):
        yield {HEADER: inbox}


@contextmanager
def beating(beat: Callable[[], Awaitable[None]], *, every: float) -> Iterator[None]:
    """Call `beat` at intervals while the block runs. A short block costs a timer, and no task."""
    task: asyncio.Task[None] | None = None

    async def repeat() -> None:
        while True:
            with suppress(nats.errors.Error):
                await beat()
            await asyncio.sleep(every)

    def start() -> None:
        nonlocal task
        task = asyncio.create_task(repeat())

    timer = asyncio.get_running_loop().call_later(every, start)
    try:
        yield
    finally:
        timer.cancel()
        if task:
            task.cancel()
