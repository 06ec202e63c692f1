"""The web server."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.cors import CORSMiddleware
from starlette.types import Scope

from openher_contracts.bus.queries import ReadProfile
from openher_contracts.profile import Profile
from openher_gateway.desk import Desk
from openher_gateway.http import media_routes, memory_routes, routes, schemas
from openher_gateway.http.request_limits import MAX_UPLOAD, RequestLimits
from openher_gateway.problems import REFUSALS, report_problems
from openher_gateway.safety.crisis import CrisisDetector
from openher_gateway.safety.screen import Screen
from openher_gateway.ws.protocol import PacedProtocol
from openher_models.embeddings import LocalEmbedder
from openher_models.media.choice import Transcriber
from openher_runtime.bus import Router
from openher_runtime.service import Runtime

_UNREAD_SECONDS = 60
_WEB = Path(__file__).with_name("web")
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; media-src blob:; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


class _Fresh(StaticFiles):
    """Browsers check each file again, so that an upgrade never mixes old modules with new."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


def create_app(desk: Desk) -> FastAPI:
    app = FastAPI(
        title="OpenHer",
        version=version("openher"),
        docs_url=None,
        redoc_url=None,
        responses=REFUSALS,
        # Its own spans would hold query strings, and join all of a socket's turns into one trace.
        telemetry={"exclude": lambda _: True},
    )
    app.state.desk = desk
    report_problems(app)
    app.include_router(routes.health)
    app.include_router(routes.v1)
    app.include_router(memory_routes.v1)
    app.include_router(media_routes.v1)
    app.include_router(schemas.router)
    app.mount("/web", _Fresh(directory=_WEB))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_WEB / "index.html", headers=_PAGE_HEADERS)

    @app.get("/worker.js", include_in_schema=False)
    async def worker() -> FileResponse:
        """A service worker's reach is the folder that it is served from."""
        return FileResponse(_WEB / "worker.js", headers=_PAGE_HEADERS)

    return app


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the command that started us handles them


@asynccontextmanager
async def serve(
    runtime: Runtime,
    listener: socket.socket,
    embedder: LocalEmbedder | None,
    transcriber: Transcriber | None,
) -> AsyncIterator[None]:
    screen = Screen(runtime, CrisisDetector(embedder))
    desk = Desk(runtime, screen, transcriber)

    async def read_profile(query: ReadProfile) -> Profile:
        return await desk.profiles.for_outreach(query.being.user)

    router = Router("gateway")
    router.on_request(screen.refer)
    router.on_request(read_profile)
    await runtime.bus.serve(router)
    config = uvicorn.Config(
        CORSMiddleware(
            RequestLimits(create_app(desk), desk.identities, desk.shares),
            allow_origins=runtime.settings.allowed_origins,
            allow_methods=["*"],
            allow_headers=["Authorization"],
            expose_headers=["Retry-After", "X-Synthetic"],
        ),
        interface="asgi3",
        lifespan="off",
        log_config=None,
        access_log=False,
        ws=PacedProtocol,
        ws_max_size=MAX_UPLOAD,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=round(runtime.settings.drain_seconds),
    )
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # or a connection that never reads could never close
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNREAD_SECONDS * 1000)
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await serving
