"""The operator's port: health and metrics. It is never the port that clients use."""

import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from openher_runtime.errors import Unavailable


@asynccontextmanager
async def serve_probes(
    listener: socket.socket, check: Callable[[], Awaitable[None]], *, metrics: bool = True
) -> AsyncIterator[None]:
    """`check` raises `Unavailable` unless the process is ready for work."""

    async def alive(_: web.Request) -> web.Response:
        return web.json_response({"status": "alive"})

    async def ready(_: web.Request) -> web.Response:
        try:
            await check()
        except Unavailable as error:
            problem = {"title": "Service Unavailable", "status": 503, "detail": str(error)}
            problem |= {"code": "unavailable", "retryable": True}
            return web.json_response(problem, status=503, content_type="application/problem+json")
        return web.json_response({"status": "ready"})

    app = web.Application()
    app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready)])
    if metrics:
        app.add_routes([web.get("/metrics", make_aiohttp_handler())])
    else:  # standing in for a gateway that is not ready
        app.add_routes([web.route("*", "/{any:.*}", ready)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.SockSite(runner, listener.dup()).start()
    try:
        yield
    finally:
        await runner.cleanup()
