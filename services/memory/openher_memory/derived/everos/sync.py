"""Keeps EverOS up with a conversation, and fetches from it without keeping her waiting."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from datetime import timedelta

import structlog

from openher_contracts.base import Being
from openher_contracts.memories import EverOSOutcome
from openher_memory.conversation import revisions
from openher_memory.conversation.relationship import from_history
from openher_memory.conversation.state import Conversation
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.everos.client import EverOS, EverOSError, EverOSMessage, Scope
from openher_memory.derived.everos.outbox import Outbox, after_redaction, stamped, with_episode
from openher_runtime.clock import Clock
from openher_runtime.schedule import Schedule
from openher_runtime.store import Change, Documents, LeaseLost, Store, lease

MAX_WAIT = 0.4
_IDLE = timedelta(minutes=5)
_GATHER_EVERY = timedelta(hours=6)
_REST = timedelta(seconds=30)  # after a failed read, no turn waits for this long
_BATCH = 50
_ERASE_SECONDS = 3

log = structlog.get_logger()


class EverOSSync:
    """With no `client` it fetches and sends nothing, but still notes what must be forgotten."""

    def __init__(
        self, store: Store, clock: Clock, transcript: Transcript, client: EverOS | None
    ) -> None:
        self._store, self._clock = store, clock
        self._transcript, self._client = transcript, client
        self._outboxes = Documents(store, "everos", Outbox)
        self._fetching: dict[str, asyncio.Task[None]] = {}
        self._resting_until = clock()
        self.schedule = Schedule(store, clock, "everos", seconds=60)

    async def outbox(self, being: Being) -> Outbox:
        return (await self._outboxes.get(being.key) if self._client else None) or Outbox()

    async def prepare(self, being: Being) -> None:
        """As a message arrives: gather if a session begins, and give any fetch a moment."""
        if not self._client or self._clock() < self._resting_until:
            return
        gathered_at = (await self.outbox(being)).gathered_at
        if gathered_at is None or self._clock() - gathered_at > _GATHER_EVERY:
            self._fetch(being, lambda client, scope: self._gather(being, client, scope))
        if fetching := self._fetching.get(being.key):
            _, late = await asyncio.wait([fetching], timeout=MAX_WAIT)
            if late:
                self._resting_until = self._clock() + _REST / 10

    def look_ahead(self, being: Being, text: str) -> None:
        """Search now, for the next turn."""

        async def search(client: EverOS, scope: Scope) -> None:
            await self._note(being, scope, found=tuple(await client.search(scope, text)))

        if text.strip() and self._clock() >= self._resting_until:
            self._fetch(being, search)

    async def plan(self, being: Being) -> None:
        if self._client:
            await self.schedule.set(being, self._clock())

    async def forget(self, being: Being, conversation: Conversation) -> EverOSOutcome:
        """EverOS gets a moment to delete. If it is down, the alarm sees to it later."""
        if not self._client and not await self._outboxes.exists(being.key):
            return "not used"

        def redact(outbox: Outbox | None) -> Change[Outbox]:
            return Change(after_redaction(outbox or Outbox(), being, conversation))

        erasing = conversation.redaction and conversation.redaction.is_start_over
        outbox, *_ = await self._outboxes.update(
            being.key, redact, if_damaged=redact if erasing else None
        )
        await self.schedule.set(being, self._clock() + _REST)
        if self._client and outbox.abandoned:
            with suppress(EverOSError, LeaseLost, TimeoutError):
                async with asyncio.timeout(_ERASE_SECONDS), self._alone(being):
                    outbox = await self._delete_abandoned(being, self._client)
        return outbox.outcome

    async def on_due(self, being: Being) -> None:
        if not self._client:
            return await self.schedule.set(being, self._clock() + timedelta(days=1))
        try:
            async with self._alone(being):
                try:
                    again = await self._send(being, self._client)
                finally:  # neither may hold up the other
                    await self._delete_abandoned(being, self._client)
        except LeaseLost:
            again = timedelta(seconds=2)
        except EverOSError as error:
            outbox = await self._update(being, lambda old: old.but(failures=old.failures + 1))
            log.warning("EverOS is behind", failures=outbox.failures, exc_info=error)
            again = timedelta(seconds=min(2 ** min(outbox.failures, 10), 600))
        else:
            await self._update(being, lambda old: old.but(failures=0) if old.failures else old)
        if again is not None:
            await self.schedule.set(being, self._clock() + again)

    async def aclose(self) -> None:
        for fetching in self._fetching.values():
            fetching.cancel()

    async def _send(self, being: Being, client: EverOS) -> timedelta | None:
        """One step. Returns when to take the next."""
        outbox = await self.outbox(being)
        conversation = await self._transcript.conversation(being)
        if (
            outbox.revision != conversation.revision
        ):  # redacted while EverOS was not in use, or just now
            await self._update(being, lambda outbox: after_redaction(outbox, being, conversation))
            return timedelta(0)
        scope = outbox.scope(being)
        if messages := await self._transcript.after(being, outbox.added.seq, _BATCH):
            said, mark = stamped(messages, outbox.added)
            offer = {"offered": mark.seq, "ever_offered": max(mark.seq, outbox.ever_offered)}
            offering = await self._update(
                being, lambda old: old.but(**offer) if old.revision == outbox.revision else old
            )
            if offering.revision != outbox.revision:
                return timedelta(0)
            extracted = True  # if no answer comes, an episode may still have been made
            try:
                extracted = bool(said) and await self._add(client, scope, said)
            finally:
                if extracted:
                    await self._update(being, lambda old: with_episode(old, being, scope, mark.seq))
            await self._note(being, scope, added=mark)
            return timedelta(0) if len(messages) == _BATCH else _IDLE
        if outbox.flushed != outbox.added:
            [newest] = await self._transcript.at(being, [outbox.added.seq])
            if (wait := newest.at + _IDLE - self._clock()) > timedelta(0):
                return min(wait, _IDLE)
            await self._flush(being, client, outbox)
        return None

    async def _add(self, client: EverOS, scope: Scope, said: list[EverOSMessage]) -> bool:
        try:
            return await client.add(scope, said)
        except EverOSError as error:
            if error.status not in (400, 413, 422):
                raise
            if half := len(said) // 2:
                return any(
                    [await self._add(client, scope, part) for part in (said[:half], said[half:])]
                )
            log.error("EverOS will not take a message", exc_info=error)
            return False

    async def _flush(self, being: Being, client: EverOS, outbox: Outbox) -> None:
        scope = outbox.scope(being)
        await self._note(being, scope, extracted=outbox.added.seq)
        try:
            await client.flush(scope)
        except EverOSError as error:
            if error.status == 500:  # a lost buffer must be sent again; a kept one would double
                await self._note(being, scope, added=outbox.flushed)
                if await client.is_buffering(scope):
                    await self._note(being, scope, added=outbox.added)
            if error.status != 422:
                raise
        await self._note(being, scope, flushed=outbox.added, session=outbox.session + 1)

    async def _delete_abandoned(self, being: Being, client: EverOS) -> Outbox:
        outbox = await self.outbox(being)
        if not (doomed := outbox.abandoned):
            return outbox
        erased = all([await client.delete(scope) for scope in doomed])
        if not erased:
            log.warning("this EverOS cannot delete: its copy is unreachable, not erased")
        stuck = {
            "verdict": "unreachable, not erased",
            "undeletable": max(outbox.ever_offered, outbox.undeletable, 1),
        }
        return await self._update(
            being,
            lambda old: old.but(
                abandoned=old.abandoned[len(doomed) :], **({} if erased else stuck)
            ),
        )

    async def _gather(self, being: Being, client: EverOS, scope: Scope) -> None:
        profile, episodes, count = await client.gather(scope)
        now = self._clock()
        if await self._note(
            being, scope, gathered_at=now, profile=profile, episodes=tuple(episodes), found=()
        ):
            prior = from_history(count)
            await self._transcript.change(
                being, lambda conversation: revisions.with_prior(conversation, prior)
            )

    def _fetch(self, being: Being, fetch: Callable[[EverOS, Scope], Awaitable[None]]) -> None:
        async def run(client: EverOS) -> None:
            try:
                conversation = await self._transcript.conversation(being)
                outbox = await self._update(
                    being, lambda old: after_redaction(old, being, conversation)
                )
                await fetch(client, outbox.scope(being))
            except Exception as error:
                self._resting_until = self._clock() + _REST
                log.warning("remembering without EverOS", exc_info=error)
            finally:
                del self._fetching[being.key]

        if self._client and being.key not in self._fetching:
            self._fetching[being.key] = asyncio.create_task(run(self._client))

    def _alone(self, being: Being) -> AbstractAsyncContextManager[None]:
        """A delete must never overtake an add."""
        return lease(self._store, f"everos:{being.key}", 10, linger=False)

    async def _note(self, being: Being, scope: Scope, **changes: object) -> bool:
        """Unless the scope has been abandoned since the work began."""
        noted = await self._update(
            being, lambda old: old.but(**changes) if old.scope(being) == scope else old
        )
        return noted.scope(being).user == scope.user

    async def _update(self, being: Being, change: Callable[[Outbox], Outbox]) -> Outbox:
        updated = await self._outboxes.update(
            being.key, lambda old: Change(change(old or Outbox()))
        )
        return updated.document
