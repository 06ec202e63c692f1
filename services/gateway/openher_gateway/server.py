"""Runs the web server, for HTTP and WebSockets alike."""

import socket
from contextlib import AbstractAsyncContextManager

from starlette.types import ASGIApp

from openher_gateway.http.request_limits import MAX_UPLOAD_BYTES
from openher_gateway.ws.protocol import ThrottledProtocol
from openher_runtime.web_server import web_server

_UNREAD_SECONDS = 60


def serving(
    app: ASGIApp, listener: socket.socket, *, drain_seconds: float
) -> AbstractAsyncContextManager[None]:
    """Serve `app` for as long as the block runs, then give open requests time to finish."""
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # or a connection that never reads could never close
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNREAD_SECONDS * 1000)
    return web_server(
        app,
        listener,
        ws=ThrottledProtocol,
        ws_max_size=MAX_UPLOAD_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=round(drain_seconds),
    )
