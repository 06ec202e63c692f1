"""Puts the web application together: routes, the web client's files, and middleware."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Scope

from openher_gateway.admission import Admission
from openher_gateway.fairness import Shares
from openher_gateway.http import schemas
from openher_gateway.http.errors import ERROR_RESPONSES, add_error_handlers
from openher_gateway.http.request_limits import RequestLimits
from openher_gateway.users.identity import Identities

_WEB = Path(__file__).parent.with_name("web")
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; media-src blob:; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}


def create_app(
    routers: Sequence[APIRouter],
    identities: Identities,
    shares: Shares,
    admission: Admission,
    allowed_origins: Sequence[str],
) -> ASGIApp:
    app = FastAPI(
        title="OpenHer",
        version=version("openher"),
        docs_url=None,
        redoc_url=None,
        responses=ERROR_RESPONSES,
        # Its own spans would hold query strings, and join all of a socket's turns into one trace.
        telemetry={"exclude": lambda _: True},
    )
    app.state.admission = admission  # for the `CurrentBeing` dependency
    add_error_handlers(app)
    for router in [*routers, schemas.router]:
        app.include_router(router)
    add_web_client(app)
    return CORSMiddleware(
        RequestLimits(app, identities, shares),
        allow_origins=allowed_origins,
        allow_methods=["*"],
        allow_headers=["Authorization"],
        expose_headers=["Retry-After", "X-Synthetic"],
    )


class _NoCacheFiles(StaticFiles):
    """Has browsers check each file again, so that an upgrade never mixes old modules with new."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


def add_web_client(app: FastAPI) -> None:
    app.mount("/web", _NoCacheFiles(directory=_WEB))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_WEB / "index.html", headers=_PAGE_HEADERS)

    @app.get("/worker.js", include_in_schema=False)
    async def worker() -> FileResponse:
        """Serve the service worker from the root, since it controls only its own folder."""
        return FileResponse(_WEB / "worker.js", headers=_PAGE_HEADERS)
