"""Plain NATS subscriptions that last as long as a block."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg


@asynccontextmanager
async def subscribed(
    client: Client, subject: str, receive: Callable[[Msg], Awaitable[None]]
) -> AsyncIterator[None]:
    """Pass messages to `receive` until the block ends, by when the connection may have closed."""
    subscription = await client.subscribe(subject, cb=receive)
    try:
        yield
    finally:
        with suppress(nats.errors.Error):
            await subscription.unsubscribe()
