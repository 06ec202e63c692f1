"""What the gateway does for a user, whichever door they came through."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from itertools import takewhile
from typing import Any

from openher_contracts.base import Being, Epoch
from openher_contracts.bus.commands import PendingReply, StoreUpload
from openher_contracts.bus.events import NoticeRaised, TurnReceived
from openher_contracts.bus.queries import FindReply, Page, ReadMessages, ReadState, ReadStatus
from openher_contracts.frames import SERVER_FRAME, Error, Reload, Say
from openher_contracts.messages import Message, Modality, Reply
from openher_contracts.notices import AGE_QUESTION, Notice, notice
from openher_contracts.vocabulary import BeingState
from openher_gateway.problems import Problem
from openher_gateway.safety.age import says_minor
from openher_gateway.safety.screen import Screen
from openher_gateway.shares import Shares, current_job
from openher_gateway.users.identity import Identities
from openher_gateway.users.profiles import Profiles, StoredProfile
from openher_language.detection import language_of
from openher_models.media.choice import Transcriber
from openher_runtime import metrics
from openher_runtime.errors import Unavailable
from openher_runtime.service import Runtime
from openher_runtime.tracing import trace_headers, traced

PAGE = 100  # messages read in one go, which may be 6 MB
_NOTICES_A_MINUTE = 5
_LOOK_AGAIN = 2.0


class Desk:
    def __init__(self, runtime: Runtime, screen: Screen, transcriber: Transcriber | None) -> None:
        self._screen, self.transcriber = screen, transcriber
        self.runtime, self.bus = runtime, runtime.bus
        self.profiles = Profiles(runtime)
        self.identities = Identities(runtime.settings)
        self.shares = Shares(clustered=runtime.settings.nats_url is not None)
        self.sockets = 0

    async def being(self, user: str, persona: str) -> Being:
        personas = await self.runtime.personas.all(user)
        if persona not in personas:
            known = ", ".join(personas)
            raise Problem("unknown_persona", f"There is no persona {persona[:40]!r}. Try: {known}.")
        return Being(user=user, persona=persona)

    async def admit(self, being: Being) -> Epoch:
        """For a call that is costly, but carries no message to screen."""
        stored = await self.profiles.meet(being)
        if stored.profile.adult is False:
            raise Problem("minor", notice("minor", "en").text)
        if stored.age_in_doubt:
            raise Problem("confirm_age", AGE_QUESTION["en"])
        await self.check_limits(being.user)
        return stored.epoch

    @traced("gateway accept")
    async def accept(
        self,
        being: Being,
        say: Say,
        *,
        replaces: str | None = None,
        modality: Modality = "text",
        upload: StoreUpload | None = None,
    ) -> list[Notice]:
        """Once this returns, with the notices that it raised, the message cannot be lost.

        It is screened first, so that a helpline is given whatever else refuses it.
        """
        stored, failure = StoredProfile(), None
        try:
            stored = await self.profiles.meet(being)
        except Unavailable as error:
            failure = error
        profile = stored.profile
        epoch = (upload.epoch if upload else None) or stored.epoch  # a file came in earlier
        notices = await self._screen.notices(being, say, profile.timezone, profile.adult is False)
        try:
            if failure:
                raise failure
            await self._check_age(being.user, stored, say)
            await (self.bus.request(upload) if upload else self.check_limits(being.user))
            fields = {"timezone": profile.timezone, "modality": modality, "replaces": replaces}
            await self.bus.publish(
                TurnReceived(
                    being=being,
                    at=self.runtime.clock(),
                    id=say.id,
                    epoch=epoch,
                    text=say.text,
                    notices=notices,
                    trace=trace_headers(),
                    **fields,
                )
            )
        except (Problem, Unavailable) as error:
            if not failure:
                await self._raise_notices(being, say, notices, epoch)
            problem = Problem.of(error)
            metrics.REFUSALS.add(1, {"code": problem.frame.code})
            raise problem.saying_first(notices) from None
        return notices

    async def _check_age(self, user: str, stored: StoredProfile, say: Say) -> None:
        """A phrase only asks. Nothing but their own answer stops them."""
        if stored.profile.adult is False:
            raise Problem("minor", "")
        if says_minor(say.text) and not stored.was_asked_about(say):
            await self.profiles.doubt_age(user, say)
        elif not stored.age_in_doubt:
            return
        raise Problem("confirm_age", AGE_QUESTION[language_of(say.text)])

    async def refusal(self, being: Being, say: Say, problem: Problem) -> Problem:
        """For words that are refused before `accept`, and must still get their helpline."""
        stored = None
        with suppress(Unavailable):
            stored = await self.profiles.meet(being)
        timezone = stored.profile.timezone if stored else None
        helplines = await self._screen.helplines(being, say, timezone)
        if stored:
            await self._raise_notices(being, say, helplines, stored.epoch)
        return problem.saying_first(helplines)

    async def converse(self, being: Being, say: Say, **options: Any) -> Reply:
        """For a client with no socket, which must get the notices too, even with no reply."""
        raised: list[Notice] = []

        async def send() -> PendingReply:
            raised.extend(await self.accept(being, say, **options))
            return PendingReply(id=say.id)

        try:
            reply = await self.reply_after(being, send, heard=raised)
        except Problem as problem:
            raise problem.saying_first(raised) from None
        before = [each async for each in self.messages_before(being, reply.seq, 5)]
        since = takewhile(lambda each: each.role != "being", before)
        return Reply(**dict(reply), notices=[each for each in since if each.notice][::-1])

    async def check_limits(self, user: str) -> None:
        if self.bus.is_behind(self.runtime.settings.max_backlog):
            raise Problem("busy", "The service is busy. Try again shortly.", retryable=True)
        limit = self.runtime.settings.messages_per_minute
        if await self.runtime.store.count(f"messages:{user}", 60) > limit:
            raise Problem(
                "rate_limited", f"The limit is {limit} messages a minute.", retryable=True
            )

    async def _raise_notices(
        self, being: Being, say: Say, notices: list[Notice], epoch: Epoch
    ) -> None:
        """Only a few a minute are stored. The refusal itself always carries their text."""
        with suppress(Unavailable):
            if (
                notices
                and await self.runtime.store.count(f"notices:{being.key}", 60) <= _NOTICES_A_MINUTE
            ):
                now = self.runtime.clock()
                await self.bus.publish(
                    NoticeRaised(being=being, at=now, id=say.id, epoch=epoch, notices=notices)
                )

    async def reply_after(
        self, being: Being, ask: Callable[[], Awaitable[PendingReply]], heard: list[Notice]
    ) -> Message:
        """Wait for the reply to the message that `ask` queues. Helplines join `heard`."""
        frames: asyncio.Queue[bytes | None] = asyncio.Queue()
        async with self.bus.receive_frames(being, frames.put_nowait):
            queued = await ask()
            current_job().finish()
            with suppress(TimeoutError):
                async with asyncio.timeout(self.runtime.settings.turn_timeout * 1.2):
                    while True:  # the reply may be stored already, or its live frame lost
                        with suppress(Unavailable):
                            found = await self.bus.request(FindReply(being=being, **dict(queued)))
                            if error := found.error:
                                raise Problem(error.code, error.message, retryable=error.retryable)
                            if found.message:
                                return found.message
                        with suppress(TimeoutError):
                            async with asyncio.timeout(_LOOK_AGAIN):
                                return await _reply_among(frames, queued, heard)
        raise Problem("turn_timeout", "No reply came in time.", retryable=True)

    async def page(self, being: Being, after: int, limit: int = PAGE) -> Page:
        return await self.bus.request(
            ReadMessages(being=being, after=after, limit=min(limit, PAGE))
        )

    async def messages(self, being: Being, after: int, limit: int) -> AsyncIterator[Message]:
        """Oldest first."""
        more = True
        while more and limit > 0:
            page = await self.page(being, after, limit)
            for message in page.messages:
                yield message
            after, more, limit = page.through, page.more, limit - len(page.messages)

    async def messages_before(
        self, being: Being, before: int, limit: int
    ) -> AsyncIterator[Message]:
        """Newest first."""
        end = min(before - 1, (await self.bus.request(ReadStatus(being=being))).seq)
        step = min(limit, PAGE)
        while end > 0 and limit > 0:  # deleted messages leave gaps
            start = max(end - step, 0)
            page = await self.page(being, start, end - start)
            for message in reversed(page.messages[-limit:]):
                yield message
            end = start
            limit -= len(page.messages)

    async def state(self, being: Being) -> BeingState:
        status, profile = await asyncio.gather(
            self.bus.request(ReadStatus(being=being)), self.profiles.get(being.user)
        )
        return await self.bus.request(
            ReadState(
                being=being,
                generation=status.generation,
                relationship=status.relationship,
                timezone=profile.timezone,
            )
        )


async def _reply_among(
    frames: asyncio.Queue[bytes | None], queued: PendingReply, heard: list[Notice]
) -> Message:
    while True:
        match frame := (data := await frames.get()) and SERVER_FRAME.validate_json(data):
            case Message() if queued.id in frame.reply_to and frame.id != queued.replaces:
                return frame
            case Message(notice="crisis") if all(each.kind != "crisis" for each in heard):
                heard.append(Notice(kind="crisis", text=frame.text))
            case Error() if frame.id and frame.id in (queued.id, queued.replaces):
                raise Problem(frame.code, frame.message, retryable=frame.retryable)
            case Reload(started_over=True):
                raise Problem("conflict", "The conversation was started over.")
