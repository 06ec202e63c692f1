"""The WebSocket."""

import json
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from urllib.parse import quote

from pydantic import ValidationError
from websockets.asyncio.client import ClientConnection, connect

from openher_contracts.frames import SERVER_FRAME, Error, Hello, Ready, ServerFrame
from openher_contracts.messages import Message


class Refused(Exception):
    """The server refused a request. `error` has the code, and says whether a retry may work."""

    def __init__(self, error: Error) -> None:
        super().__init__(error.message)
        self.error = error


class Conversation:
    """An open socket to one being."""

    def __init__(self, socket: ClientConnection) -> None:
        self.socket = socket
        self.seq: int | None = None  # the newest message when the connection was made
        self.revision: int | None = None

    async def say(self, text: str, id: str | None = None) -> str:
        """Send a message and return its id. Send the same id again to retry it."""
        id = id or secrets.token_hex(8)
        await self.socket.send(json.dumps({"type": "say", "id": id, "text": text}))
        return id

    async def receive(self) -> ServerFrame:
        while True:
            with suppress(ValidationError):  # a frame from a newer server
                return SERVER_FRAME.validate_json(await self.socket.recv())

    async def __aiter__(self) -> AsyncIterator[ServerFrame]:
        while True:
            yield await self.receive()

    async def reply_to(self, id: str, on_notice: Callable[[str], None] = lambda _: None) -> Message:
        """Skip frames until the reply to a message, or the error that says why there is none."""
        while True:
            match frame := await self.receive():
                case Message() if id in frame.reply_to:
                    return frame
                case Message(role="notice"):
                    on_notice(frame.text)
                case Error() if frame.id == id:
                    raise Refused(frame)


@asynccontextmanager
async def converse(
    url: str,
    token: str,
    persona: str,
    *,
    timezone: str | None = None,
    after: int | None = None,
    revision: int | None = None,
) -> AsyncIterator[Conversation]:
    """Open a socket to a being.

    With `after`, every later message is replayed. With `revision` too, removals are noticed.
    """
    address = f"ws{url.removeprefix('http').rstrip('/')}/v1/beings/{quote(persona, safe='')}/ws"
    async with connect(address, proxy=None) as socket:
        hello = Hello(token=token, timezone=timezone, after=after, revision=revision)
        await socket.send(hello.model_dump_json())
        conversation = Conversation(socket)
        match frame := await conversation.receive():
            case Error():
                raise Refused(frame)
            case Ready():
                conversation.seq = frame.seq
                conversation.revision = frame.revision
        yield conversation
