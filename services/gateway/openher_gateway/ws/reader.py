"""Receives and parses a client's frames. A bad one raises a `Problem`."""

import asyncio
from typing import Any, TypeVar

from fastapi import WebSocket, WebSocketDisconnect
from pydantic import ValidationError
from pydantic_core import from_json

from openher_contracts.base import Contract
from openher_contracts.frames import Hello, Say
from openher_gateway.http.request_limits import MAX_MESSAGE_BYTES, message_too_long
from openher_gateway.problems import Problem

C = TypeVar("C", bound=Contract)

_HELLO_SECONDS = 10


async def receive_hello(socket: WebSocket) -> Hello:
    try:
        fields = parse_json(await asyncio.wait_for(receive_frame(socket), _HELLO_SECONDS))
    except TimeoutError:
        fields = {}
    if fields.get("type") != "hello":
        raise Problem("unauthorized", "The first frame must be a hello with a token, sent at once.")
    return validate(Hello, fields)


async def receive_frame(socket: WebSocket) -> bytes | None:
    """Return a text frame, or None for a binary one. A long one is cut to a byte over the limit."""
    event = await socket.receive()
    if event["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    text: str | None = event.get("text")
    if text is None:
        return None
    kept = MAX_MESSAGE_BYTES + 1
    return text[:kept].encode()[:kept]


def parse_json(frame: bytes | None) -> dict[str, Any]:
    """Return a frame's fields. One that was cut gives those that are left, its id among them."""
    fields = None
    if frame is not None:
        try:
            fields = from_json(frame, allow_partial=len(frame) > MAX_MESSAGE_BYTES)
        except ValueError as error:
            raise Problem("invalid", f"The frame is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise Problem("invalid", "A frame must be a JSON object, sent as text.")
    return fields


def parse_say(fields: dict[str, Any], *, size: int) -> Say:
    """Return the message in a frame of `size` bytes."""
    if size > MAX_MESSAGE_BYTES:
        raise message_too_long()
    if fields.get("type") != "say":
        raise Problem("invalid", 'After hello, a frame\'s type must be "say".')
    return validate(Say, fields)


def validate(contract: type[C], fields: dict[str, Any]) -> C:
    try:
        return contract.model_validate(fields)
    except ValidationError as error:
        raise Problem.invalid(error.errors()) from None
