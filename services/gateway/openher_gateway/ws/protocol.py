"""Reads a WebSocket's bytes only as fast as its user's share allows.

Left alone, uvicorn parses all that arrives: thousands of small frames or pings in one go, and a
frame of 10 MB on every socket at once.
"""

import asyncio
import time
from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame

from openher_gateway.http.request_limits import MAX_MESSAGE_BYTES
from openher_gateway.shares import Share

_PIECE = 2048
_BEFORE_SIGN_IN = 64 * 2**10  # for the handshake and the hello


class PacedProtocol(WebSocketsSansIOProtocol):
    """The handler sets `socket.state.share` once it knows the user."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._unparsed = bytearray()
        self._parsed_bytes = 0
        self._parsing: asyncio.Task[None] | None = None
        self._handler_moved = asyncio.Event()
        self._large_frame: asyncio.Lock | None = None  # the user's lock, while this holds it

    def data_received(self, data: bytes) -> None:
        self._unparsed += data
        self.transport.pause_reading()
        if self._parsing is None:
            self._parsing = self.loop.create_task(self._parse())

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._parsing:
            self._parsing.cancel()
        self._release_large_frame()

    def shutdown(self) -> None:
        if not self.transport.is_closing():  # a second close would raise, and end the server's stop
            super().shutdown()

    def handle_events(self) -> None:
        frames = [each for each in self.conn.events if isinstance(each, Frame)]
        super().handle_events()
        if frames:
            frames[-1].data = b""  # the parser keeps its last frame until the next has come

    async def receive(self) -> Any:
        self._handler_moved.set()
        message = await super().receive()
        self._after_handler()
        return message

    async def send(self, message: Any) -> None:
        await super().send(message)
        self._after_handler()

    def _after_handler(self) -> None:
        self._handler_moved.set()
        if self._unparsed and not self.transport.is_closing():  # uvicorn may have resumed
            self.transport.pause_reading()
        if self._large_frame and self.queue.empty() and not self._is_in_large_frame():
            self._release_large_frame()

    async def _parse(self) -> None:
        while self._unparsed and not self.transport.is_closing():
            while not self._is_wanted():
                self._handler_moved.clear()
                await self._handler_moved.wait()
            if share := self._share():
                if self._is_in_large_frame() and not self._large_frame:
                    await share.large_frame.acquire()
                    self._large_frame = share.large_frame
                await share.frames_in.rest()
            started = time.monotonic()
            self._parse_piece()
            if share:
                share.frames_in.charge(time.monotonic() - started)
            if self._unparsed:
                await asyncio.sleep(0)
        self._parsing = None
        if not (self.read_paused or self.transport.is_closing()):
            self.transport.resume_reading()

    def _parse_piece(self) -> None:
        piece = bytes(self._unparsed[:_PIECE])
        del self._unparsed[:_PIECE]
        self._parsed_bytes += len(piece)
        if not self.transport.is_closing():
            super().data_received(piece)

    def _share(self) -> Share | None:
        return self.scope["state"].get("share") if hasattr(self, "scope") else None

    def _is_wanted(self) -> bool:
        """Whether the handler has taken all that was parsed, or only the close is left to read."""
        if self._parsed_bytes >= _BEFORE_SIGN_IN and not self._share():
            return False
        return self.queue.empty() or self.close_sent

    def _is_in_large_frame(self) -> bool:
        return len(self.conn.reader.buffer) + (self.conn.current_size or 0) > MAX_MESSAGE_BYTES

    def _release_large_frame(self) -> None:
        if self._large_frame:
            self._large_frame.release()
            self._large_frame = None
