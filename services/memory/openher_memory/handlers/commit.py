"""The one way in which a handler changes a conversation: commit, and only then send."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import structlog

from openher_contracts.base import Being
from openher_contracts.bus.events import TurnRecalled, VerdictWanted
from openher_contracts.bus.queries import ReadProfile
from openher_contracts.profile import Profile
from openher_memory.conversation import outages, turn_taking
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation, OpenTurn, Waiting
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.prompt_context import ContextBuilder
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock
from openher_runtime.errors import Unavailable
from openher_runtime.schedule import Schedule
from openher_runtime.store import Change
from openher_runtime.tracing import span

# By then, work that was in flight during a removal has landed, and a second scrub clears it.
SCRUB_AGAIN_AFTER = timedelta(seconds=10)
_REMINDERS_FALLBACK = timedelta(seconds=10)
_PROFILE_SECONDS = 1.0

log = structlog.get_logger()

Decide = Callable[[Conversation], Outcome | Awaitable[Outcome]]


@dataclass(frozen=True, slots=True)
class Committer:
    bus: Bus
    clock: Clock
    transcript: Transcript
    context_builder: ContextBuilder
    deadlines: Schedule
    scrubs: Schedule
    reminders: Schedule
    turn_timeout: timedelta
    stale_after: timedelta  # for a message that waits through an outage

    async def commit_and_send(
        self, being: Being, decide: Decide, *, if_damaged: Decide | None = None
    ) -> Conversation:
        """Carry out what `decide` returns, and return the conversation as it was committed.

        A conflict runs `decide` again. `if_damaged` decides instead if the document is unreadable.
        """
        before, outcome = await self._commit(being, decide, if_damaged)
        if _has_earlier_reminder(before, outcome.conversation):
            await self.reminders.set(being, self.clock())
        await self.bus.send_frames(being, *outcome.frames)
        if outcome.being_events:
            await self.bus.publish_being_events(*outcome.being_events)
        for event in outcome.events:
            await self.bus.publish(event, once=event.turn.id)
        for waiting in outages.to_judge_again(before, outcome.conversation):
            await self._ask_for_verdict(being, waiting)
        if outcome.turn:
            await self._start_turn(being, outcome.conversation, outcome.turn)
        return outcome.conversation

    async def profile(self, being: Being) -> Profile | None:
        """The user's settings. She would rather answer without them than wait for a gateway."""
        try:
            async with asyncio.timeout(_PROFILE_SECONDS):
                return await self.bus.request(ReadProfile(being=being))
        except (Unavailable, TimeoutError) as error:
            log.warning("going on without the user's settings", exc_info=error)
            return None

    async def _commit(
        self, being: Being, decide: Decide, if_damaged: Decide | None
    ) -> tuple[Conversation, Outcome]:
        """Return the conversation as it was before, and the outcome."""
        tries: list[tuple[Conversation, Outcome]] = []

        async def change(decide: Decide, before: Conversation) -> Change[Conversation]:
            decision = decide(before)
            outcome = decision if isinstance(decision, Outcome) else await decision
            outcome = outages.awaiting_verdicts(before, outcome)
            tries.append((before, outcome))
            await self._schedule(being, before, outcome.conversation)
            return Change(outcome.conversation, outcome.entries, outcome.clear)

        await self.transcript.update(
            being,
            partial(change, decide),
            if_damaged=partial(change, if_damaged) if if_damaged else None,
        )
        return tries[-1]

    async def _schedule(self, being: Being, before: Conversation, after: Conversation) -> None:
        """Schedule what must follow a change. It is done first, in case this process then dies."""
        if after.revision != before.revision:
            await self.scrubs.set(being, self.clock() + SCRUB_AGAIN_AFTER, with_commit=True)
        if _has_earlier_reminder(before, after):  # its true time is set once the commit is done
            await self.reminders.set(being, self.clock() + _REMINDERS_FALLBACK, with_commit=True)
        old = turn_taking.deadline(before, self.turn_timeout)
        new = turn_taking.deadline(after, self.turn_timeout)
        if new and (old is None or new < old):  # a later one is set when the old one falls due
            await self.deadlines.set(being, new, with_commit=True)
        now = self.clock()
        if before.failure is None and outages.is_waiting(after, now, self.stale_after):
            await self.deadlines.set(being, outages.next_try(after, now), with_commit=True)

    async def _ask_for_verdict(self, being: Being, waiting: Waiting) -> None:
        if (message := await self.transcript.find(being, waiting.id)) and message.kept:
            wanted = VerdictWanted(
                being=being,
                at=message.at,
                id=message.id,
                epoch=waiting.epoch,
                text=message.text,
                timezone=message.timezone,
                guess=waiting.guess,
                replaces=message.replaces,
                is_vouched=True,  # they may have answered for their age since
            )
            await self.bus.publish(wanted)

    async def _start_turn(self, being: Being, conversation: Conversation, opened: OpenTurn) -> None:
        """Publish `turn.recalled`, in the trace of the newest message that the turn answers."""
        turn = opened.turn
        traces = [each.trace for each in conversation.waiting if each.id in turn.reply_to]
        with span("memory recall", traces[-1] if traces else None):
            profile = await self.profile(being) or Profile()
            context, pending = await self.context_builder.for_turn(
                being, conversation, opened, profile
            )
            recalled = TurnRecalled(
                being=being,
                at=turn.opened_at,
                turn=turn,
                reading=opened.reading,
                relationship=opened.relationship.but(pending_foresight=pending),
                context=context,
            )
            await self.bus.publish(recalled, once=turn.id)


def _has_earlier_reminder(before: Conversation, after: Conversation) -> bool:
    if not after.reminders:
        return False
    return not before.reminders or after.reminders[0].at < before.reminders[0].at
