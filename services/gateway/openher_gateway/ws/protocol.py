"""Reads a WebSocket's bytes only as fast as its user's share allows.

Left alone, uvicorn parses all that arrives: thousands of small frames or pings in one go, and a
frame of 10 MB on every socket at once.
"""

import asyncio
import time
from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame

from openher_gateway.fairness import Share
from openher_gateway.http.request_limits import MAX_MESSAGE_BYTES

_PIECE_BYTES = 2048
_MAX_BYTES_BEFORE_SIGN_IN = 64 * 2**10  # for the handshake and the hello


class ThrottledProtocol(WebSocketsSansIOProtocol):
    """Parses in small pieces. The handler sets `socket.state.share` once it knows the user."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._unparsed = bytearray()
        self._parsed_bytes = 0
        self._parsing: asyncio.Task[None] | None = None
        self._handler_acted = asyncio.Event()
        self._held_lock: asyncio.Lock | None = None  # the user's `large_frame_lock`, if held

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
        self._handler_acted.set()
        message = await super().receive()
        self._after_handler()
        return message

    async def send(self, message: Any) -> None:
        await super().send(message)
        self._after_handler()

    def _after_handler(self) -> None:
        self._handler_acted.set()
        if self._unparsed and not self.transport.is_closing():  # uvicorn may have resumed
            self.transport.pause_reading()
        if self._held_lock and self.queue.empty() and not self._is_in_large_frame():
            self._release_large_frame()

    async def _parse(self) -> None:
        while self._unparsed and not self.transport.is_closing():
            while not self._is_wanted():
                self._handler_acted.clear()
                await self._handler_acted.wait()
            if share := self._share():
                if self._is_in_large_frame() and not self._held_lock:
                    await share.large_frame_lock.acquire()
                    self._held_lock = share.large_frame_lock
                await share.frames_in.wait()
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
        piece = bytes(self._unparsed[:_PIECE_BYTES])
        del self._unparsed[:_PIECE_BYTES]
        self._parsed_bytes += len(piece)
        if not self.transport.is_closing():
            super().data_received(piece)

    def _share(self) -> Share | None:
        return self.scope["state"].get("share") if hasattr(self, "scope") else None

    def _is_wanted(self) -> bool:
        """Whether the handler has taken all that was parsed, or only the close is left to read."""
        if self._parsed_bytes >= _MAX_BYTES_BEFORE_SIGN_IN and not self._share():
            return False
        return self.queue.empty() or self.close_sent

    def _is_in_large_frame(self) -> bool:
        received = len(self.conn.reader.buffer) + (self.conn.current_size or 0)
        return received > MAX_MESSAGE_BYTES

    def _release_large_frame(self) -> None:
        if self._held_lock:
            self._held_lock.release()
            self._held_lock = None
