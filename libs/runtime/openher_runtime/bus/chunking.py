"""Queries and answers of any size. What does not fit one message is fetched from its sender."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

_PART = 512 * 1024
_SECONDS = 10

Parcel = tuple[bytes, dict[str, str] | None]


@asynccontextmanager
async def packed(client: Client, data: bytes) -> AsyncIterator[Parcel]:
    """A message's payload and headers. Leaving the block waits for the rest to be fetched."""
    if len(data) <= _PART:
        yield data, None
        return
    fetched, inbox = asyncio.Event(), client.new_inbox()

    async def hand_over(request: Msg) -> None:
        start = int(request.data)
        await request.respond(data[start : start + _PART])
        if start + _PART >= len(data):
            fetched.set()

    subscription = await client.subscribe(inbox, cb=hand_over)
    try:
        yield b"", {"Parcel": f"{inbox} {len(data)}"}
        await asyncio.wait_for(fetched.wait(), _SECONDS)
    finally:
        with suppress(nats.errors.Error):
            await subscription.unsubscribe()


async def unpacked(client: Client, message: Msg) -> bytes:
    if not (message.headers and "Parcel" in message.headers):
        return message.data
    inbox, length = message.headers["Parcel"].split()
    starts = range(0, int(length), _PART)
    return b"".join([(await client.request(inbox, b"%d" % at, _SECONDS)).data for at in starts])
