"""The HTTP client that chat, media and embedding providers share."""

import httpx
from httpx_aiohttp import HttpxAiohttpClient

# Long enough to last until the next turn, whose first words a new handshake would delay.
_KEEP_ALIVE_SECONDS = 120


def http_client(base_url: str, headers: dict[str, str]) -> httpx.AsyncClient:
    """An httpx client that runs on aiohttp: httpx's own pool collapses at a few dozen streams."""
    return HttpxAiohttpClient(
        base_url=base_url,
        headers=headers,
        timeout=httpx.Timeout(None, connect=5),
        limits=httpx.Limits(max_connections=2048, keepalive_expiry=_KEEP_ALIVE_SECONDS),
    )


def bearer(key: str) -> dict[str, str]:
    """The header that carries an API key, or none for an empty key."""
    return {"Authorization": f"Bearer {key}"} if key else {}
