"""A streamed answer as JSON events, in the batches in which the network brought them.

An SSE library hands over one event at a time. Here a process that has fallen behind pays for each
batch and not for each token, which is what lets it catch up.
"""

from collections.abc import AsyncIterator

import httpx
from pydantic_core import from_json

from openher_models.chat.wires import END_OF_STREAM, Json

_MAX_EVENT_BYTES = 2**22


async def batches(response: httpx.Response) -> AsyncIterator[list[Json]]:
    """Server-sent events, JSON lines, or the one object from a server that cannot stream."""
    kind = response.headers.get("content-type", "")
    if "event-stream" in kind:
        async for blocks in _parts(response, b"\n\n"):
            yield [_event(data) for data in map(_data, blocks) if data]
    else:
        async for lines in _parts(response, b"\n" if "ndjson" in kind else b"\0"):
            yield [from_json(line) for line in lines if line]


async def _parts(response: httpx.Response, between: bytes) -> AsyncIterator[list[bytes]]:
    rest = b""
    async for chunk in response.aiter_bytes():
        *whole, rest = (rest + chunk.replace(b"\r", b"")).split(between)
        if len(rest) > _MAX_EVENT_BYTES:
            raise ValueError("an event of over 4 MB")
        yield whole
    yield [rest]


def _event(data: bytes) -> Json:
    event: Json = END_OF_STREAM if data == b"[DONE]" else from_json(data)
    return event


def _data(block: bytes) -> bytes:
    """The payload of one server-sent event."""
    return b"\n".join([line[5:] for line in block.split(b"\n") if line[:5] == b"data:"]).strip()
