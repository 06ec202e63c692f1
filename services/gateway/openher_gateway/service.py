"""Starts the gateway."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.types import ASGIApp

from openher_gateway.admission import Admission
from openher_gateway.fairness import Shares
from openher_gateway.handlers import GatewayHandlers
from openher_gateway.history import History
from openher_gateway.http.app import create_app
from openher_gateway.http.being_routes import being_routes
from openher_gateway.http.health_routes import health_routes
from openher_gateway.http.import_routes import import_routes
from openher_gateway.http.media_routes import media_routes
from openher_gateway.http.memory_routes import memory_routes
from openher_gateway.http.message_routes import message_routes
from openher_gateway.http.persona_routes import persona_routes
from openher_gateway.http.reminder_routes import reminder_routes
from openher_gateway.http.user_routes import user_routes
from openher_gateway.importer import Importer
from openher_gateway.replies import Replies
from openher_gateway.safety.screen import Screen
from openher_gateway.server import serving
from openher_gateway.uploads import Uploads
from openher_gateway.users.erasure import Eraser
from openher_gateway.users.export import Exporter
from openher_gateway.users.identity import Identities, IdentityProvider
from openher_gateway.users.profiles import Profiles
from openher_gateway.ws.connection import SocketEndpoint, socket_routes
from openher_models.encoder import Encoder
from openher_models.media.transcription import Transcriber
from openher_models.reflex import Reflex
from openher_runtime.bus import Router
from openher_runtime.service import Runtime
from openher_runtime.settings import Settings
from openher_runtime.tokens import Tokens


@asynccontextmanager
async def serve(
    runtime: Runtime,
    listener: socket.socket,
    encoder: Encoder | None,
    transcriber: Transcriber | None,
) -> AsyncIterator[None]:
    app = await start(runtime, encoder, transcriber)
    async with serving(app, listener, drain_seconds=runtime.settings.drain_seconds):
        yield


async def start(
    runtime: Runtime, encoder: Encoder | None, transcriber: Transcriber | None
) -> ASGIApp:
    """Start the gateway's handlers on the bus, and return its web application."""
    settings = runtime.settings
    bus = runtime.bus
    store = runtime.store
    clock = runtime.clock
    personas = runtime.personas

    identities = _identities(settings)
    shares = Shares(clustered=settings.nats_url is not None)
    profiles = Profiles(bus, store, clock)
    screen = Screen(store, clock, Reflex(encoder), own_helpline=settings.helpline)
    admission = Admission(
        bus,
        store,
        clock,
        personas,
        profiles,
        screen,
        max_backlog=settings.max_backlog,
        messages_per_minute=settings.messages_per_minute,
    )
    history = History(bus, profiles)
    replies = Replies(
        bus,
        admission,
        history,
        turn_timeout=settings.turn_timeout,
        perception_timeout=settings.perception_timeout,
    )
    uploads = Uploads(admission, replies, transcriber.transcribe if transcriber else None)
    importer = Importer(bus, clock, personas, profiles, admission)
    exporter = Exporter(bus, personas, runtime.owners, profiles, history)
    eraser = Eraser(bus, personas, profiles)
    sockets = SocketEndpoint(
        bus,
        personas,
        identities,
        shares,
        profiles,
        admission,
        history,
        allowed_origins=settings.allowed_origins,
        max_sockets=settings.max_sockets,
    )

    handlers = GatewayHandlers(profiles, screen)
    router = Router("gateway")
    router.on_request(handlers.read_profile)
    router.on_request(handlers.safeguard)
    await bus.serve(router)

    routers = [
        message_routes(bus, history, replies),
        socket_routes(sockets),
        being_routes(bus, history, eraser),
        memory_routes(bus, admission),
        reminder_routes(bus, admission),
        media_routes(bus, uploads, can_transcribe=transcriber is not None),
        import_routes(importer),
        persona_routes(personas, profiles),
        user_routes(profiles, admission, exporter, eraser),
        health_routes(bus, runtime.check),
    ]
    return create_app(routers, identities, shares, admission, settings.allowed_origins)


def _identities(settings: Settings) -> Identities:
    provider = None
    if settings.jwks_url:
        provider = IdentityProvider(
            str(settings.jwks_url), issuer=settings.jwt_issuer, audience=settings.jwt_audience
        )
    return Identities(Tokens.of(settings), provider)
