"""The frames that go to one socket. Messages go once each and in order, whatever the bus loses."""

import asyncio
import sys
import time
from contextlib import suppress

from fastapi import WebSocket, WebSocketDisconnect

from openher_contracts.base import Being
from openher_contracts.bus.queries import ReadStatus, Status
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
from openher_gateway.desk import Desk
from openher_gateway.shares import Share
from openher_runtime.errors import Unavailable

_BACKLOG, _BACKLOG_BYTES = 2000, 2**19
_FRAME_SECONDS = 0.00004  # what it costs to pass one on
_SEND_SECONDS, _RETRY_SECONDS = 20, 1
_RELOAD = Error(code="reload", message="Messages were removed meanwhile. Load them again.")


class TooSlow(Exception):
    """The client has stopped reading."""


class SocketWriter:
    def __init__(self, socket: WebSocket, desk: Desk, being: Being, share: Share) -> None:
        self._socket, self._desk, self._being = socket, desk, being
        self._share = share
        self._backlog_bytes = 0
        self._frames: asyncio.Queue[bytes] = asyncio.Queue(_BACKLOG)
        self._sent: int | None = None  # the newest message that the client has
        self._revision: int | None = None
        self._behind, self._next_try = False, 0.0
        self._typing, self._draft, self._void_draft = False, "", ""
        self.turn = asyncio.Lock()

    def offer(self, frame: bytes | None) -> None:
        """`None` says that frames were missed."""
        full = self._frames.full() or self._backlog_bytes > _BACKLOG_BYTES
        self._behind |= frame is None or full
        if not full:
            self._frames.put_nowait(frame or b"")
            self._backlog_bytes += len(frame or b"")

    async def begin(self, after: int | None, revision: int | None) -> None:
        """Messages are accepted even while memory is away; catching up then waits for it."""
        self._sent, self._revision = after, revision
        try:
            status = await self._status()
        except Unavailable:
            self.offer(None)
            return await self.send(Ready(seq=None))
        await self.send(Ready(seq=status.seq, revision=status.revision))
        try:
            await self._catch_up(status)
        except Unavailable:
            self.offer(None)

    async def forward(self) -> None:
        while True:
            frame = await self._next_frame()
            if isinstance(frame, Message) and self._sent is None:
                self._sent = frame.seq - 1
            self._behind |= isinstance(frame, Message) and frame.seq > (self._sent or 0) + 1
            if self._behind and time.monotonic() >= self._next_try:
                self._behind = False
                try:
                    await self._catch_up(await self._status())
                except Unavailable:  # other frames still flow, the reason among them
                    self._behind, self._next_try = True, time.monotonic() + _RETRY_SECONDS
            if frame and not (isinstance(frame, Message) and frame.seq != (self._sent or 0) + 1):
                async with self.turn:
                    await self.send(frame)

    async def _next_frame(self) -> ServerFrame | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_RETRY_SECONDS if self._behind else None):
                data = await self._frames.get()
            self._backlog_bytes -= len(data)
            if data:
                return SERVER_FRAME.validate_json(data)
        return None

    async def send(self, frame: ServerFrame) -> None:
        if isinstance(frame, Delta):
            if frame.draft == self._void_draft:
                return
            self._draft = frame.draft
        elif isinstance(frame, Deleted) or (isinstance(frame, Reload) and frame.started_over):
            self._void_draft = self._draft  # the actor goes on, not knowing that its turn is void
        await self._share.frames_out.rest()
        text = frame.model_dump_json()
        self._share.frames_out.charge(_FRAME_SECONDS, size=sys.getsizeof(text))
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                await self._socket.send_text(text)
        except TimeoutError:
            raise TooSlow from None
        except RuntimeError:  # it was closed while this frame waited
            raise WebSocketDisconnect from None
        if isinstance(frame, Message):
            self._sent = frame.seq
        elif isinstance(frame, Reload):
            self._sent, self._revision = 0 if frame.started_over else None, None
        elif isinstance(frame, Deleted):
            self._revision = None  # the client is up to date, and the next status says with what
        elif isinstance(frame, Typing):
            self._typing = frame.active

    async def _status(self) -> Status:
        """One deadline covers the queue too, so a user's sockets do not time out one by one."""
        try:
            async with asyncio.timeout(ReadStatus.seconds), self._share.queue("read").job():
                return await self._desk.bus.request(ReadStatus(being=self._being))
        except TimeoutError:
            raise Unavailable("the memory service did not answer") from None

    async def _replay(self, after: int) -> None:
        more = True
        while more:
            async with self._share.queue("read").job() as job:
                page = await self._desk.page(self._being, after)
                job.hold(sum(sys.getsizeof(each.text) for each in page.messages))
                job.finish()
                for message in page.messages:
                    await self.send(message)
                after, more = page.through, page.more
                del page  # before the next wait, where it is no longer counted

    async def _catch_up(self, status: Status) -> None:
        if self._revision not in (None, status.revision) or (self._sent or 0) > status.seq:
            await self.send(_RELOAD)
            self._sent = None
        self._revision = status.revision
        if self._sent is None:
            self._sent = status.seq
        if self._sent < status.seq:
            await self._replay(self._sent)
            self._sent = max(self._sent, status.seq)  # the last may have been deleted
        for error in status.errors:
            await self.send(error)
        if status.typing != self._typing:
            await self.send(Typing(active=status.typing))
