"""Runs uvicorn beside other work, in a process that handles its own signals."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the command that started us handles them


@asynccontextmanager
async def web_server(app: ASGIApp, listener: socket.socket, **options: Any) -> AsyncIterator[None]:
    """Serve `app` for as long as the block runs. `options` are uvicorn's."""
    config = uvicorn.Config(
        app, interface="asgi3", lifespan="off", log_config=None, access_log=False, **options
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
