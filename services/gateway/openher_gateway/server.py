"""Runs the web server, for HTTP and WebSockets alike."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.types import ASGIApp

from openher_gateway.http.request_limits import MAX_UPLOAD_BYTES
from openher_gateway.ws.protocol import ThrottledProtocol

_UNREAD_SECONDS = 60


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the command that started us handles them


@asynccontextmanager
async def serving(
    app: ASGIApp, listener: socket.socket, *, drain_seconds: float
) -> AsyncIterator[None]:
    """Serve `app` for as long as the block runs, then give open requests time to finish."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        log_config=None,
        access_log=False,
        ws=ThrottledProtocol,
        ws_max_size=MAX_UPLOAD_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=round(drain_seconds),
    )
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # or a connection that never reads could never close
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNREAD_SECONDS * 1000)
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
