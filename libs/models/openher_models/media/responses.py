"""Reads media providers' answers, up to a size that no real voice or picture reaches."""

from typing import Any

import httpx

from openher_models.chat.faults import code_of, error_body
from openher_runtime.errors import Unavailable

_MAX_MEGABYTES = 32  # five minutes of speech, spelt in hex
_REASONS = {
    "model_auth": "it refused the key, or the key's rights or region",
    "model_quota": "the account has no credit or quota left",
    "model_busy": "it is limiting requests",
    "model_not_found": "it has no such model or address",
    "model_refused": "its filter declined this",
    "model_overflow": "this is too long for it",
    "model_rejected": "it rejected the request",
}


class MediaError(Unavailable):
    """The message is ours, and fit for logs. `detail` is the provider's, and may quote a user."""

    def __init__(self, what: str, detail: str, status: int = 200) -> None:
        reason = _REASONS.get(code_of(status, detail))
        super().__init__(f"{what}: {reason}" if reason else what)
        self.detail = detail


async def post(client: httpx.AsyncClient, who: str, path: str, **request: Any) -> httpx.Response:
    """Return a successful answer, read whole. Raises `Unavailable`, which names `who`."""
    body = bytearray()
    async with client.stream("POST", path, **request) as response:
        if not response.is_success:
            status = response.status_code
            raise MediaError(f"{who} answered HTTP {status}", await error_body(response), status)
        async for chunk in response.aiter_bytes():
            body += chunk
            check_size(body, who)
    headers = {"Content-Type": response.headers.get("Content-Type", "")}
    return httpx.Response(response.status_code, headers=headers, content=bytes(body))


def check_size(received: bytearray, who: str) -> None:
    if len(received) > _MAX_MEGABYTES * 2**20:
        raise Unavailable(f"{who} sent more than {_MAX_MEGABYTES} MB")
