"""Requests and replies of any size. What does not fit one message is fetched from its sender.

NATS's object store could carry them, but would keep users' text on disk.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from nats.aio.client import Client
from nats.aio.msg import Msg

from openher_runtime.bus.subscriptions import subscribed

_HEADER = "Parcel"  # the inbox to fetch from, and the length
_CHUNK_BYTES = 512 * 1024
_SECONDS = 10


@asynccontextmanager
async def send_in_chunks(
    client: Client, data: bytes
) -> AsyncIterator[tuple[bytes, dict[str, str]]]:
    """Yield the body and headers to send. Leaving the block waits until all is fetched."""
    if len(data) <= _CHUNK_BYTES:
        yield data, {}
        return
    fetched = asyncio.Event()

    async def send_chunk(request: Msg) -> None:
        start = int(request.data)
        await request.respond(data[start : start + _CHUNK_BYTES])
        if start + _CHUNK_BYTES >= len(data):
            fetched.set()

    inbox = client.new_inbox()
    async with subscribed(client, inbox, send_chunk):
        yield b"", {_HEADER: f"{inbox} {len(data)}"}
        await asyncio.wait_for(fetched.wait(), _SECONDS)


async def receive_chunks(client: Client, body: bytes, headers: Mapping[str, str]) -> bytes:
    """Return a message's whole body, fetching it if it was too large to send."""
    if _HEADER not in headers:
        return body
    inbox, length = headers[_HEADER].split()
    chunks = []
    for start in range(0, int(length), _CHUNK_BYTES):
        chunks.append((await client.request(inbox, str(start).encode(), _SECONDS)).data)
    return b"".join(chunks)
