"""Signs of life during a long query, so that the asker soon learns when a replica has died."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from openher_runtime.tasks import Watchdog, repeating, running

BEAT_SECONDS = 1.0
SILENCE_SECONDS = 8.0
_HEADER = "Heartbeat"


@asynccontextmanager
async def expect_heartbeats(client: Client) -> AsyncIterator[dict[str, str]]:
    """Yield headers that ask for heartbeats. Without them, the block ends in `TimeoutError`."""
    watchdog = Watchdog(SILENCE_SECONDS)

    async def hear(_: Msg) -> None:
        watchdog.feed()

    subscription = await client.subscribe(client.new_inbox(), cb=hear)
    try:
        async with running(watchdog.run()):
            yield {_HEADER: subscription.subject}
    finally:
        with suppress(nats.errors.Error):
            await subscription.unsubscribe()


def send_heartbeats(client: Client, request: Msg) -> AbstractAsyncContextManager[None]:
    """Send heartbeats while the block runs, if the request asked for them."""
    inbox = (request.headers or {}).get(_HEADER, "")

    async def beat() -> None:
        with suppress(nats.errors.Error):
            await client.publish(inbox)

    return repeating(beat, every=BEAT_SECONDS) if inbox else nullcontext()
