"""Serves health checks and metrics, apart from the gateway's own web server."""

import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from prometheus_client import make_asgi_app
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from openher_contracts.insight import ModelStatus
from openher_runtime.errors import Unavailable
from openher_runtime.web_server import web_server

# Raises `Unavailable` unless the process is ready for work.
Check = Callable[[], Awaitable[None]]


def serve_probes(listener: socket.socket, check: Check) -> AbstractAsyncContextManager[None]:
    """Serve `/healthz`, `/readyz` and `/metrics`, on a port that clients never use."""

    async def ready(_: Request) -> Response:
        return await _readiness(check)

    routes = [
        Route("/healthz", _alive),
        Route("/readyz", ready),
        Route("/metrics", make_asgi_app(), methods=["GET"]),
    ]
    return _serving(Router(routes, redirect_slashes=False), listener)


def stand_in_for_gateway(
    listener: socket.socket, check: Check
) -> AbstractAsyncContextManager[None]:
    """Serve the clients' port until the gateway can: every path but `/healthz` says why not."""

    async def anything_else(scope: Scope, receive: Receive, send: Send) -> None:
        response = await _readiness(check)
        await response(scope, receive, send)

    app = Router([Route("/healthz", _alive)], redirect_slashes=False, default=anything_else)
    return _serving(app, listener)


def stand_in_for_start(
    listener: socket.socket, web_client: Starlette, status: Callable[[], ModelStatus]
) -> AbstractAsyncContextManager[None]:
    """As `stand_in_for_gateway`, with the web client, and with the progress in each refusal."""

    async def anything_else(scope: Scope, receive: Receive, send: Send) -> None:
        now = status()
        response = _unavailable(f"OpenHer is starting. {now.message}", starting=now.model_dump())
        await response(scope, receive, send)

    web_client.add_route("/healthz", _alive)
    web_client.router.default = anything_else
    return _serving(web_client, listener)


async def _alive(_: Request) -> Response:
    return JSONResponse({"status": "alive"})


async def _readiness(check: Check) -> Response:
    try:
        await check()
    except Unavailable as error:
        return _unavailable(str(error))
    return JSONResponse({"status": "ready"})


def _unavailable(detail: str, **more: object) -> Response:
    problem = {
        "title": "Service Unavailable",
        "status": 503,
        "detail": detail,
        "code": "unavailable",
        "retryable": True,
    }
    return JSONResponse(problem | more, 503, media_type="application/problem+json")


@asynccontextmanager
async def _serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    """Serve `app` for as long as the block runs, and leave `listener` open for the next server."""
    with listener.dup() as copy:
        async with web_server(app, copy, ws="websockets-sansio", timeout_graceful_shutdown=1):
            yield
