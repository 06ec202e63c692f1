"""A turn: turn.received → turn.recalled; turn.replied → turn.stored."""

import asyncio
from dataclasses import dataclass, field
from functools import partial

from openher_contracts.bus.commands import ClaimTurn, TurnClaim
from openher_contracts.bus.events import (
    OutreachRequested,
    TurnFailed,
    TurnPassed,
    TurnReceived,
    TurnReplied,
)
from openher_contracts.bus.queries import ReadProfile
from openher_contracts.frames import Typing
from openher_memory.conversation import arrival, notices, outages, reminding, turn_taking
from openher_memory.conversation.errors import INTERNAL, STARTED_OVER
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.everos.sync import EverOSSync
from openher_memory.derived.prompt_context import ContextBuilder
from openher_memory.handlers.commit import Committer
from openher_memory.handlers.edits import EditHandlers
from openher_memory.handlers.scrubbing import Scrubber
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock

_SECONDS_BETWEEN_OUTREACHES = 0.05


@dataclass(frozen=True, slots=True)
class TurnHandlers:
    bus: Bus
    clock: Clock
    transcript: Transcript
    everos: EverOSSync
    context_builder: ContextBuilder
    committer: Committer
    scrubber: Scrubber
    edits: EditHandlers
    ai_notices: bool
    _one_outreach: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)

    async def on_received(self, event: TurnReceived) -> None:
        """Store the user's message, and have it wait for a reply."""
        being = event.being
        await self.everos.refresh(being)
        conversation = await self.committer.commit_and_send(being, partial(self._receive, event))
        if conversation.scrubbing and not conversation.is_void(event.epoch):
            await self.scrubber.scrub(being)  # no turn opens until that is finished

    async def _receive(self, event: TurnReceived, conversation: Conversation) -> Outcome:
        """Decide on a message that may be new, a retry, a redelivery or an edit."""
        if conversation.is_void(event.epoch):
            return Outcome(conversation, frames=[STARTED_OVER.but(id=event.id)])
        stored = await self.transcript.copy_of(event, conversation)
        if not arrival.is_new_or_retry(conversation, event, stored):
            return arrival.acknowledge(conversation, event, stored)

        now = self.clock()
        reminder = notices.reminder(conversation, event) if self.ai_notices else None
        original = await self.edits.original(event.being, (stored.message or event).replaces)
        if original:
            edit = event.but(replaces=original.id)
            begun = await self.edits.begin(conversation, edit, original, now)
            added = turn_taking.add_message(begun.conversation, edit, stored, now, reminder)
            return begun.followed_by(added)
        if event.replaces and not stored.message:  # another edit was first
            return arrival.acknowledge(conversation, event, stored)
        return turn_taking.add_message(conversation, event, stored, now, reminder)

    async def on_outreach(self, event: OutreachRequested) -> None:
        """Open a turn in which she writes first. Users who wait for a reply go before it."""
        if self.clock() >= event.expires:
            return
        if event.for_a_plan:
            conversation = await self.transcript.conversation(event.being)
            in_their_zone = conversation.but(timezone=event.timezone)
            if not await self.context_builder.owes_a_word(event.being, in_their_zone, self.clock()):
                return
        async with self._one_outreach:  # a whole city's quiet hours can end at once
            while self.bus.is_behind():  # noqa: ASYNC110
                await asyncio.sleep(1)
            await asyncio.sleep(_SECONDS_BETWEEN_OUTREACHES)
        await self.committer.commit_and_send(
            event.being,
            lambda conversation: turn_taking.reach_out(conversation, event, self.clock()),
        )

    async def claim_turn(self, command: ClaimTurn) -> TurnClaim:
        """Tell the actor whether its turn is still open, and note when she begins to speak."""
        claim = partial(
            turn_taking.claim,
            turn=command.turn,
            now=self.clock(),
            speaking=command.speaking,
            patient=command.patient,
        )
        conversation = await self.committer.commit_and_send(command.being, claim)
        return TurnClaim(
            held=conversation.holds(command.turn), awaits_verdict=conversation.awaits_verdict
        )

    async def on_replied(self, event: TurnReplied) -> None:
        """Store her reply and send it. One that replaces another is sent once that is scrubbed."""
        being = event.being
        is_wanted = True
        if event.turn.cause == "outreach":  # they may have switched it off while she wrote
            is_wanted = (await self.bus.request(ReadProfile(being=being))).outreach
        answer = partial(self._answer, event, is_wanted=is_wanted)
        conversation = await self.committer.commit_and_send(being, answer)
        if turn_taking.is_reply_held_back(conversation, event.turn):
            await self.scrubber.scrub(being, then=partial(self._send_reply, event))

    async def _answer(
        self, event: TurnReplied, conversation: Conversation, *, is_wanted: bool
    ) -> Outcome:
        """Decide on a reply. A closed turn stores nothing, so a redelivery only sends again."""
        now = self.clock()
        if not conversation.holds(event.turn):
            stored = await self.transcript.find(event.being, event.turn.id)
            return turn_taking.answer(conversation, event, now, stored)
        if not is_wanted:
            return turn_taking.drop(conversation, event.turn, now)
        if conversation.redo:
            return await self.edits.finish(conversation, conversation.redo, event, now)
        return turn_taking.answer(conversation, event, now)

    async def _send_reply(self, event: TurnReplied, conversation: Conversation) -> Outcome:
        reply = await self.transcript.find(event.being, event.turn.id)
        return turn_taking.send_reply(conversation, event, reply)

    async def on_failed(self, event: TurnFailed) -> None:
        def decide(conversation: Conversation) -> Outcome:
            opened = conversation.open
            if opened and opened.reminding and conversation.holds(event.turn):
                return reminding.send_plainly(conversation, opened.reminding, self.clock())
            stale_after = self.committer.stale_after
            will_try_again = stale_after and not conversation.is_regenerating
            failed = outages.with_promise(event, stale_after) if will_try_again else event
            return turn_taking.fail(conversation, failed, self.clock())

        await self.committer.commit_and_send(event.being, decide)

    async def on_passed(self, event: TurnPassed) -> None:
        await self.committer.commit_and_send(
            event.being, partial(turn_taking.stay_silent, event=event, now=self.clock())
        )

    async def give_up(self, event: TurnReceived) -> None:
        """Tell the user that a message gets no reply. With no state in reach, none is changed."""
        await self.bus.send_frames(event.being, INTERNAL.but(id=event.id), Typing(active=False))
