"""Asks for a reply and waits for it, for a client that does not follow the live frames."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from itertools import count, takewhile

from openher_contracts.base import Being, digest
from openher_contracts.bus.commands import PendingReply, Regenerate, StoreUpload
from openher_contracts.bus.queries import CheckEdit, FindReply
from openher_contracts.frames import SERVER_FRAME, Error, Reload, Say
from openher_contracts.messages import Message, Modality, Reply
from openher_contracts.notices import Notice
from openher_gateway.admission import Admission
from openher_gateway.history import History
from openher_gateway.problems import Problem
from openher_runtime.bus import Bus
from openher_runtime.errors import Declined, Unavailable

_Frames = asyncio.Queue[bytes | None]

_POLL_SECONDS = 2.0
_VERDICT_POLL_SECONDS = 0.05
_TIMEOUT_MARGIN = 1.2  # so that memory, which knows more of the cause, gives up first
_NOTICE_LOOKBACK = 5  # messages


class Replies:
    """Each method calls `on_queued`, if given, once all that is left of its work is waiting."""

    def __init__(
        self,
        bus: Bus,
        admission: Admission,
        history: History,
        *,
        turn_timeout: float,
        perception_timeout: float,
    ) -> None:
        self._bus = bus
        self._admission = admission
        self._history = history
        self._timeout = turn_timeout * _TIMEOUT_MARGIN
        self._verdict_timeout = perception_timeout * _TIMEOUT_MARGIN

    async def reply_to(
        self,
        being: Being,
        say: Say,
        *,
        replaces: str | None = None,
        modality: Modality = "text",
        upload: StoreUpload | None = None,
        on_queued: Callable[[], None] | None = None,
    ) -> Reply:
        """Send a message, and return her reply. Its notices come with it, or in the `Problem`."""
        frames = _Frames()
        async with self._bus.receive_frames(being, frames.put_nowait):
            notices = await self._admission.accept(
                being, say, replaces=replaces, modality=modality, upload=upload
            )
            if on_queued:
                on_queued()
            try:
                reply = await self._wait(being, PendingReply(id=say.id), frames, notices)
            except Problem as problem:
                raise problem.with_notices(notices) from None
        later = await self._later_notices(being, say.id)
        return Reply(**dict(reply), notices=[*await self._notices_before(being, reply), *later])

    async def edit(
        self, being: Being, id: str, text: str, *, on_queued: Callable[[], None] | None = None
    ) -> Reply:
        """Replace the user's last message, and return her new reply."""
        edited = await self._bus.request(CheckEdit(being=being, id=id, new_id=digest(id, text)))
        say = Say(id=edited.id, text=text)
        return await self.reply_to(being, say, replaces=id, on_queued=on_queued)

    async def regenerate(
        self, being: Being, *, on_queued: Callable[[], None] | None = None
    ) -> Message:
        """Have her last reply written again, and return the new one."""
        frames = _Frames()
        async with self._bus.receive_frames(being, frames.put_nowait):
            await self._admission.check_allowed(being)
            pending = await self._bus.request(Regenerate(being=being))
            if on_queued:
                on_queued()
            return await self._wait(being, pending, frames, notices=[])

    async def _wait(
        self, being: Being, pending: PendingReply, frames: _Frames, notices: list[Notice]
    ) -> Message:
        """Watch the live frames, and poll memory: the reply may be stored, or its frame lost."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._timeout):
                while True:
                    if reply := await self._stored_reply(being, pending):
                        return reply
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_POLL_SECONDS):
                            return await _live_reply(frames, pending, notices)
        raise Problem("turn_timeout", "No reply came in time.", retryable=True)

    async def _stored_reply(self, being: Being, pending: PendingReply) -> Message | None:
        query = FindReply(being=being, id=pending.id, replaces=pending.replaces)
        try:
            found = await self._bus.request(query)
        except Unavailable:
            return None
        if error := found.error:
            raise Problem(error.code, error.message, retryable=error.retryable)
        return found.message

    async def _later_notices(self, being: Being, id: str) -> tuple[Message, ...]:
        """Wait for a verdict that is later than her reply: no frame will bring its helpline."""
        with suppress(TimeoutError, Unavailable, Declined):
            async with asyncio.timeout(self._verdict_timeout):
                for tries in count(1):
                    found = await self._bus.request(FindReply(being=being, id=id))
                    if not found.awaits_verdict:
                        return found.later_notices
                    await asyncio.sleep(_VERDICT_POLL_SECONDS * tries)
        return ()

    async def _notices_before(self, being: Being, reply: Message) -> list[Message]:
        """Return the notices between her previous message and `reply`, oldest first."""
        earlier = self._history.messages_before(being, reply.seq, _NOTICE_LOOKBACK)
        newest_first = [each async for each in earlier]
        in_this_turn = takewhile(lambda each: each.role != "being", newest_first)
        notices = [each for each in in_this_turn if each.notice]
        return notices[::-1]


async def _live_reply(frames: _Frames, pending: PendingReply, notices: list[Notice]) -> Message:
    """Read frames until the reply. A helpline that the critic raises is added to `notices`."""
    while True:
        data = await frames.get()
        if not data:
            continue
        match frame := SERVER_FRAME.validate_json(data):
            case Message() if pending.id in frame.reply_to and frame.id != pending.replaces:
                return frame
            case Message(notice="crisis") if all(each.kind != "crisis" for each in notices):
                notices.append(Notice(kind="crisis", text=frame.text))
            case Error() if frame.id and frame.id in (pending.id, pending.replaces):
                raise Problem(frame.code, frame.message, retryable=frame.retryable)
            case Reload(started_over=True):
                raise Problem("conflict", "The conversation was started over.")
