"""The WebSocket: sign-in, then messages in and frames out."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import ValidationError
from pydantic_core import from_json
from starlette.datastructures import Headers

from openher_contracts.base import Being, Contract
from openher_contracts.frames import Accepted, Error, Hello, Say
from openher_contracts.profile import Profile
from openher_gateway.desk import Desk
from openher_gateway.http.request_limits import MAX_MESSAGE_BYTES, message_too_long
from openher_gateway.problems import Problem
from openher_gateway.shares import Share
from openher_gateway.ws.writer import SocketWriter, TooSlow
from openher_runtime import metrics
from openher_runtime.errors import Unavailable
from openher_runtime.tasks import running
from openher_runtime.tokens import EXPIRED, Holder

F = TypeVar("F", bound=Contract)

MAX_SOCKETS_A_USER = 100
_TABS = 10  # the web client opens a socket for each persona, in each tab
_HELLO_SECONDS = 10
_HANDSHAKE_SECONDS = 0.003  # what it costs to open and close a socket
_POLICY_VIOLATION, _TRY_AGAIN_LATER = 1008, 1013


async def converse(socket: WebSocket, desk: Desk, persona: str) -> None:
    await socket.accept()
    desk.sockets += 1
    metrics.SOCKETS.add(1)
    try:
        with suppress(WebSocketDisconnect):
            try:
                await _serve(socket, desk, persona)
            except (Problem, Unavailable) as error:
                frame = Problem.of(error).frame
                code = _TRY_AGAIN_LATER if frame.retryable else _POLICY_VIOLATION
                await _close(socket, code, frame)
            except TooSlow:
                await _close(socket, _TRY_AGAIN_LATER)
    finally:
        desk.sockets -= 1
        metrics.SOCKETS.add(-1)


async def _close(socket: WebSocket, code: int, why: Error | None = None) -> None:
    """A client that has stopped reading is not waited for."""
    with suppress(TimeoutError, RuntimeError):
        async with asyncio.timeout(1):
            if why:
                await socket.send_text(why.model_dump_json())
            await socket.close(code)


async def _serve(socket: WebSocket, desk: Desk, persona: str) -> None:
    # Refused before its hello, a client would see only a failed send, and never the reason.
    settings, hello = desk.runtime.settings, await _hello(socket)
    if not _is_allowed(socket.headers, settings.allowed_origins):
        raise Problem("unauthorized", "This page's origin is not in OPENHER_ALLOWED_ORIGINS.")
    if desk.sockets > settings.max_sockets:
        raise Problem("busy", "This gateway is full. Connect again shortly.", retryable=True)
    holder = await desk.identities.holder(hello.token)
    share = desk.shares.of(holder.name)
    limit = max(MAX_SOCKETS_A_USER, _TABS * len(await desk.runtime.personas.all(holder.name)))
    if share.sockets >= limit:
        await share.before_refusal()
        raise Problem("rate_limited", f"The limit is {limit} open sockets a user.", retryable=True)
    socket.state.share = share
    share.sockets += 1
    try:
        await _talk(socket, desk, persona, hello, holder, share)
    finally:
        share.sockets -= 1


async def _talk(
    socket: WebSocket, desk: Desk, persona: str, hello: Hello, holder: Holder, share: Share
) -> None:
    share.queue("message").pace.charge(_HANDSHAKE_SECONDS)
    async with share.queue("message").job():
        being = await desk.being(holder.name, persona)
        complaint = await _note_time_zone(desk, being, hello.timezone)
    feed = SocketWriter(socket, desk, being, share)
    try:
        async with (
            asyncio.timeout(holder.expires - time.time()) as signed_in,
            desk.bus.receive_frames(being, feed.offer),
        ):
            await feed.begin(hello.after, hello.revision)
            if complaint:
                await feed.send(complaint)
            async with running(feed.forward()):
                while True:
                    await _take_message(socket, desk, being, feed)
    except TimeoutError:
        if signed_in.expired():
            raise Problem("unauthorized", EXPIRED) from None
        raise


def _is_allowed(headers: Headers, origins: Sequence[str]) -> bool:
    """Only browsers send an origin, and they apply no rule of their own to sockets."""
    origin = headers.get("origin", "").lower()
    own = origin.partition("://")[2] == headers.get("host", "").lower()
    return not origin or own or origin in origins


async def _hello(socket: WebSocket) -> Hello:
    try:
        fields = _fields(await asyncio.wait_for(_receive(socket), _HELLO_SECONDS))
    except TimeoutError:
        fields = {}
    if fields.get("type") != "hello":
        raise Problem("unauthorized", "The first frame must be a hello with a token, sent at once.")
    return _parse(Hello, fields)


async def _note_time_zone(desk: Desk, being: Being, zone: str | None) -> Error | None:
    """A zone that we do not know is worth a word, but is no reason to refuse anyone."""
    try:
        if zone and zone != (await desk.profiles.get(being.user)).timezone:
            await desk.profiles.change(being.user, **_parse(Profile, {"timezone": zone}).sent())
    except Problem as problem:
        return problem.frame
    return None


async def _take_message(socket: WebSocket, desk: Desk, being: Being, feed: SocketWriter) -> None:
    frame = await _receive(socket)
    async with feed.turn:  # `accepted` comes before anything that the message causes
        async with desk.shares.of(being.user).queue("message").job():
            answer = await _answer(desk, being, frame)
        await feed.send(answer)


async def _answer(desk: Desk, being: Being, frame: bytes | None) -> Accepted | Error:
    fields: dict[str, Any] = {}
    try:
        fields = _fields(frame)
        if frame and len(frame) > MAX_MESSAGE_BYTES:
            raise message_too_long()
        if fields.get("type") != "say":
            raise Problem("invalid", 'After hello, a frame\'s type must be "say".')
        say = _parse(Say, fields)
        await desk.accept(being, say)
    except Problem as problem:
        id = fields.get("id")
        return problem.frame.model_copy(update={"id": id if isinstance(id, str) else None})
    return Accepted(id=say.id)


async def _receive(socket: WebSocket) -> bytes | None:
    """Return a text frame, or None for a binary one. Of one that is too long, enough to say so."""
    event = await socket.receive()
    if event["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    text: str | None = event.get("text")
    if text is None:
        return None
    return text[: MAX_MESSAGE_BYTES + 1].encode()[: MAX_MESSAGE_BYTES + 1]


def _fields(frame: bytes | None) -> dict[str, Any]:
    fields = None
    try:
        if frame is not None:
            fields = from_json(frame, allow_partial=len(frame) > MAX_MESSAGE_BYTES)
    except ValueError as error:
        raise Problem("invalid", f"The frame is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise Problem("invalid", "A frame must be a JSON object, sent as text.")
    return fields


def _parse(kind: type[F], fields: dict[str, Any]) -> F:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise Problem.invalid(error.errors()) from None
