"""One WebSocket from start to end: sign-in, then messages in and frames out."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from starlette.datastructures import Headers

from openher_contracts.base import Being
from openher_contracts.frames import Accepted, Error, Hello
from openher_contracts.profile import Profile
from openher_gateway.admission import Admission
from openher_gateway.fairness import Share, Shares
from openher_gateway.history import History
from openher_gateway.problems import Problem
from openher_gateway.users.identity import Identities
from openher_gateway.users.profiles import Profiles
from openher_gateway.ws.reader import parse_json, parse_say, receive_frame, receive_hello, validate
from openher_gateway.ws.writer import SocketWriter, TooSlow
from openher_runtime import metrics
from openher_runtime.bus import Bus
from openher_runtime.errors import Unavailable
from openher_runtime.personas import PersonaCatalog
from openher_runtime.tasks import running
from openher_runtime.tokens import EXPIRED, Holder

MAX_SOCKETS_PER_USER = 100
_TABS = 10  # the web client opens a socket for each persona, in each tab
_HANDSHAKE_SECONDS = 0.003  # what it costs to open and close a socket

# Close codes
_POLICY_VIOLATION = 1008
_TRY_AGAIN_LATER = 1013


class SocketEndpoint:
    """Serves all of this gateway's sockets."""

    def __init__(
        self,
        bus: Bus,
        personas: PersonaCatalog,
        identities: Identities,
        shares: Shares,
        profiles: Profiles,
        admission: Admission,
        history: History,
        *,
        allowed_origins: Sequence[str],
        max_sockets: int,
    ) -> None:
        self._bus = bus
        self._personas = personas
        self._identities = identities
        self._shares = shares
        self._profiles = profiles
        self._admission = admission
        self._history = history
        self._allowed_origins = allowed_origins
        self._max_sockets = max_sockets
        self._open_sockets = 0

    async def serve(self, socket: WebSocket, persona: str) -> None:
        """Run a socket until it closes. A problem with the socket as a whole closes it."""
        await socket.accept()
        self._open_sockets += 1
        metrics.SOCKETS.add(1)
        try:
            with suppress(WebSocketDisconnect):
                try:
                    await self._sign_in_and_run(socket, persona)
                except (Problem, Unavailable) as error:
                    frame = Problem.of(error).frame
                    code = _TRY_AGAIN_LATER if frame.retryable else _POLICY_VIOLATION
                    await _close(socket, code, frame)
                except TooSlow:
                    await _close(socket, _TRY_AGAIN_LATER)
        finally:
            self._open_sockets -= 1
            metrics.SOCKETS.add(-1)

    async def _sign_in_and_run(self, socket: WebSocket, persona: str) -> None:
        # Refused before its hello, a client would see only a failed send, and never the reason.
        hello = await receive_hello(socket)
        if not _is_origin_allowed(socket.headers, self._allowed_origins):
            raise Problem("unauthorized", "This page's origin is not in OPENHER_ALLOWED_ORIGINS.")
        if self._open_sockets > self._max_sockets:
            raise Problem("busy", "This gateway is full. Connect again shortly.", retryable=True)
        holder = await self._identities.sign_in(hello.token)
        share = self._shares.of(holder.name)
        personas = await self._personas.all(holder.name)
        limit = max(MAX_SOCKETS_PER_USER, _TABS * len(personas))
        if share.sockets >= limit:
            await share.throttle_refusal()
            reason = f"The limit is {limit} open sockets a user."
            raise Problem("rate_limited", reason, retryable=True)
        socket.state.share = share  # for `ThrottledProtocol`
        share.sockets += 1
        try:
            await self._run(socket, persona, hello, holder, share)
        finally:
            share.sockets -= 1

    async def _run(
        self, socket: WebSocket, persona: str, hello: Hello, holder: Holder, share: Share
    ) -> None:
        """Take messages and send frames, until the client leaves or its token expires."""
        queue = share.queue("message")
        queue.throttle.charge(_HANDSHAKE_SECONDS)
        async with queue.job():
            being = await self._admission.find_being(holder.name, persona)
            timezone_error = await self._save_timezone(being.user, hello.timezone)
        writer = SocketWriter(socket, self._history, being, share)
        try:
            async with (
                asyncio.timeout(holder.expires - time.time()) as token_lifetime,
                self._bus.receive_frames(being, writer.enqueue),
            ):
                await writer.start(hello.after, hello.revision)
                if timezone_error:
                    await writer.send(timezone_error)
                async with running(writer.forward_live_frames()):
                    while True:
                        await self._take_message(socket, being, writer)
        except TimeoutError:
            if token_lifetime.expired():
                raise Problem("unauthorized", EXPIRED) from None
            raise

    async def _save_timezone(self, user: str, timezone: str | None) -> Error | None:
        """Return an error for an unknown zone, which is worth a word but refuses nobody."""
        try:
            if timezone and timezone != (await self._profiles.get(user)).timezone:
                await self._profiles.change(user, validate(Profile, {"timezone": timezone}))
        except Problem as problem:
            return problem.frame
        return None

    async def _take_message(self, socket: WebSocket, being: Being, writer: SocketWriter) -> None:
        """Read the client's next frame, pass it to `Admission`, and say if it was accepted."""
        frame = await receive_frame(socket)
        async with writer.live_frames_lock:  # `accepted` comes before all that the message causes
            async with self._shares.of(being.user).queue("message").job():
                answer = await self._accept(being, frame)
            await writer.send(answer)

    async def _accept(self, being: Being, frame: bytes | None) -> Accepted | Error:
        fields: dict[str, Any] = {}
        try:
            fields = parse_json(frame)
            say = parse_say(fields, size=len(frame or b""))
            await self._admission.accept(being, say)
        except Problem as problem:
            id = fields.get("id")
            return problem.frame.but(id=id if isinstance(id, str) else None)
        return Accepted(id=say.id)


def socket_routes(endpoint: SocketEndpoint) -> APIRouter:
    router = APIRouter()
    router.add_api_websocket_route("/v1/beings/{persona}/ws", endpoint.serve)
    return router


def _is_origin_allowed(headers: Headers, allowed: Sequence[str]) -> bool:
    """Only browsers send an origin, and they apply no rule of their own to sockets."""
    origin = headers.get("origin", "").lower()
    is_our_page = origin.partition("://")[2] == headers.get("host", "").lower()
    return not origin or is_our_page or origin in allowed


async def _close(socket: WebSocket, code: int, reason: Error | None = None) -> None:
    """Close the socket, without waiting long for a client that has stopped reading."""
    with suppress(TimeoutError, RuntimeError):
        async with asyncio.timeout(1):
            if reason:
                await socket.send_text(reason.model_dump_json())
            await socket.close(code)
