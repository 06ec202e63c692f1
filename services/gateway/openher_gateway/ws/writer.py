"""Sends frames to one socket. Messages go once each and in order, whatever the bus loses."""

import asyncio
import sys
import time
from contextlib import suppress

from fastapi import WebSocket, WebSocketDisconnect

from openher_contracts.base import Being
from openher_contracts.bus.queries import Page, ReadStatus, Status
from openher_contracts.frames import (
    SERVER_FRAME,
    Deleted,
    Delta,
    Error,
    Ready,
    Reload,
    ServerFrame,
    Typing,
)
from openher_contracts.messages import Message
from openher_gateway.fairness import Share
from openher_gateway.history import History, Pages
from openher_runtime.errors import Unavailable

_MAX_BACKLOG_FRAMES = 2000
_MAX_BACKLOG_BYTES = 512 * 2**10
_FRAME_SECONDS = 0.00004  # what it costs to pass one on
_SEND_SECONDS = 20
_RETRY_SECONDS = 1
_RELOAD = Error(code="reload", message="Messages were removed meanwhile. Load them again.")


class TooSlow(Exception):
    """The client has stopped reading."""


class SocketWriter:
    """Forwards a being's live frames. If any were missed, it catches up from the history."""

    def __init__(self, socket: WebSocket, history: History, being: Being, share: Share) -> None:
        self.live_frames_lock = asyncio.Lock()  # whoever holds it keeps live frames waiting
        self._socket = socket
        self._history = history
        self._being = being
        self._share = share
        self._backlog: asyncio.Queue[bytes] = asyncio.Queue(_MAX_BACKLOG_FRAMES)
        self._backlog_bytes = 0
        self._is_behind = False
        self._retry_at = 0.0

        # What the client has. `None` is unknown.
        self._last_seq: int | None = None
        self._revision: int | None = None
        self._typing = False
        self._draft = ""
        self._void_draft = ""

    def enqueue(self, frame: bytes | None) -> None:
        """Queue a live frame, or drop it if the backlog is full. `None` says some were missed."""
        if self._backlog.full() or self._backlog_bytes > _MAX_BACKLOG_BYTES:
            self._is_behind = True
        elif frame is None:
            self._is_behind = True
            self._backlog.put_nowait(b"")  # wakes `forward_live_frames`
        else:
            self._backlog.put_nowait(frame)
            self._backlog_bytes += len(frame)

    async def start(self, after: int | None, revision: int | None) -> None:
        """Send `ready`, then what the client has missed.

        If memory is away, catching up is left for later, so that messages are still accepted.
        """
        self._last_seq = after
        self._revision = revision
        try:
            status = await self._status()
        except Unavailable:
            self.enqueue(None)
            return await self.send(Ready(seq=None))
        await self.send(Ready(seq=status.seq, revision=status.revision))
        try:
            await self._catch_up(status)
        except Unavailable:
            self.enqueue(None)

    async def forward_live_frames(self) -> None:
        """Send what is queued, until cancelled."""
        while True:
            frame = await self._next_live_frame()
            if isinstance(frame, Message):
                if self._last_seq is None:
                    self._last_seq = frame.seq - 1
                if frame.seq > self._last_seq + 1:
                    self._is_behind = True
            if self._is_behind and time.monotonic() >= self._retry_at:
                await self._try_to_catch_up()
            if frame and self._is_in_order(frame):
                async with self.live_frames_lock:
                    await self.send(frame)

    async def send(self, frame: ServerFrame) -> None:
        if isinstance(frame, Delta):
            if frame.draft == self._void_draft:
                return
            self._draft = frame.draft
        elif isinstance(frame, Deleted) or (isinstance(frame, Reload) and frame.started_over):
            self._void_draft = self._draft  # the actor goes on, not knowing that its turn is void
        await self._share.frames_out.wait()
        text = frame.model_dump_json()
        self._share.frames_out.charge(_FRAME_SECONDS, size=sys.getsizeof(text))
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                await self._socket.send_text(text)
        except TimeoutError:
            raise TooSlow from None
        except RuntimeError:  # it was closed while this frame waited
            raise WebSocketDisconnect from None
        self._note_sent(frame)

    def _note_sent(self, frame: ServerFrame) -> None:
        if isinstance(frame, Message):
            self._last_seq = frame.seq
        elif isinstance(frame, Reload):
            self._last_seq = 0 if frame.started_over else None
            self._revision = None
        elif isinstance(frame, Deleted):
            self._revision = None  # the client is up to date, and the next status says with what
        elif isinstance(frame, Typing):
            self._typing = frame.active

    def _is_in_order(self, frame: ServerFrame) -> bool:
        """Whether it is the very next message, or a frame that has no order."""
        if isinstance(frame, Message):
            return frame.seq == (self._last_seq or 0) + 1
        return True

    async def _next_live_frame(self) -> ServerFrame | None:
        """Wait for a frame. `None` means that it may be time to catch up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_RETRY_SECONDS if self._is_behind else None):
                data = await self._backlog.get()
            self._backlog_bytes -= len(data)
            if data:
                return SERVER_FRAME.validate_json(data)
        return None

    async def _try_to_catch_up(self) -> None:
        self._is_behind = False
        try:
            await self._catch_up(await self._status())
        except Unavailable:  # other frames still flow, the reason among them
            self._is_behind = True
            self._retry_at = time.monotonic() + _RETRY_SECONDS

    async def _status(self) -> Status:
        # One deadline covers the queue too, so that a user's sockets do not time out one by one.
        try:
            async with asyncio.timeout(ReadStatus.seconds), self._share.queue("read").job():
                return await self._history.status(self._being)
        except TimeoutError:
            raise Unavailable("the memory service did not answer") from None

    async def _catch_up(self, status: Status) -> None:
        missed_a_removal = self._revision not in (None, status.revision)
        is_ahead = (self._last_seq or 0) > status.seq
        if missed_a_removal or is_ahead:
            await self.send(_RELOAD)
            self._last_seq = None
        self._revision = status.revision
        if self._last_seq is None:
            self._last_seq = status.seq
        if self._last_seq < status.seq:
            pages = self._history.pages(self._being, after=self._last_seq)
            while pages.has_more:
                await self._send_next_page(pages)
            self._last_seq = max(self._last_seq, status.seq)  # the last may have been deleted
        for error in status.errors:
            await self.send(error)
        if status.typing != self._typing:
            await self.send(Typing(active=status.typing))

    async def _send_next_page(self, pages: Pages[Page]) -> None:
        """Read and send a page as one job, which counts its memory until it has been sent."""
        async with self._share.queue("read").job() as job:
            page = await anext(pages)
            job.hold(sum(sys.getsizeof(each.text) for each in page.messages))
            job.finish()
            for message in page.messages:
                await self.send(message)
