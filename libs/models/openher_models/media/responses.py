"""Reads media providers' answers, up to a size that no real voice or picture reaches."""

from typing import Any

import httpx

from openher_runtime.errors import Unavailable

_MAX_MEGABYTES = 32  # five minutes of speech, spelt in hex


async def post(client: httpx.AsyncClient, who: str, path: str, **request: Any) -> httpx.Response:
    """Return a successful answer, read whole. Raises `Unavailable`, which names `who`."""
    body = bytearray()
    async with client.stream("POST", path, **request) as response:
        if not response.is_success:
            raise Unavailable(f"{who} answered HTTP {response.status_code}")
        async for chunk in response.aiter_bytes():
            body += chunk
            check_size(body, who)
    headers = {"Content-Type": response.headers.get("Content-Type", "")}
    return httpx.Response(response.status_code, headers=headers, content=bytes(body))


def check_size(received: bytearray, who: str) -> None:
    if len(received) > _MAX_MEGABYTES * 2**20:
        raise Unavailable(f"{who} sent more than {_MAX_MEGABYTES} MB")
