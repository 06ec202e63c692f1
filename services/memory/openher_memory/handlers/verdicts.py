"""turn.perceived and notice.raised → notices, and a turn that is kept or started again."""

from dataclasses import dataclass
from functools import partial

import structlog

from openher_contracts.base import Being
from openher_contracts.bus.commands import Reconsider, Reconsidered
from openher_contracts.bus.events import NoticeRaised, TurnPerceived
from openher_memory.conversation import notices, turn_taking, verdicts
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation, OpenTurn
from openher_memory.conversation.transcript import Transcript
from openher_memory.conversation.verdicts import Amendment
from openher_memory.derived.prompt_context import ContextBuilder
from openher_memory.handlers.commit import Committer
from openher_runtime import metrics
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock
from openher_runtime.errors import Unavailable

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class VerdictHandlers:
    bus: Bus
    clock: Clock
    transcript: Transcript
    context_builder: ContextBuilder
    committer: Committer

    async def on_notice(self, event: NoticeRaised) -> None:
        await self.committer.commit_and_send(event.being, partial(self._add_notices, event))

    async def on_perceived(self, event: TurnPerceived) -> None:
        """Take in the critic's reading of a message."""
        if event.notices:  # apart, so that nothing that follows can hold up a helpline
            await self.committer.commit_and_send(event.being, partial(self._add_notices, event))
        await self.committer.commit_and_send(event.being, partial(self._perceive, event))

    async def _add_notices(
        self, event: NoticeRaised | TurnPerceived, conversation: Conversation
    ) -> Outcome:
        kinds = [each.kind for each in event.notices]
        stored = await self.transcript.notices_of(event.being, event.id, kinds)
        message = await self.transcript.find(event.being, event.id)
        if conversation.is_void(event.epoch) or (message and message.deleted):
            return notices.send(conversation, stored)
        return notices.add(conversation, event, stored)

    async def _perceive(self, event: TurnPerceived, before: Conversation) -> Outcome:
        being = event.being
        if before.is_void(event.epoch):
            return turn_taking.proceed(before)
        settled = await self.transcript.is_settled(being, before, event.id)
        conversation = verdicts.note(before, event.id, event.reading, settled=settled)
        minor = next((each for each in event.notices if each.kind == "minor"), None)
        if minor and (message := await self.transcript.find(being, event.id)):
            return turn_taking.stop_minor(conversation, minor, message)
        if conversation is before:  # a redelivery, whose turn may never have been started
            return turn_taking.proceed(conversation)
        if opened := conversation.open:
            return await self._amend_open(being, conversation, opened)
        if amendment := verdicts.of_last_turn(before, conversation):
            return await self._amend_last(being, conversation, amendment)
        return turn_taking.proceed(turn_taking.open_turn_if_ready(conversation, self.clock()))

    async def _amend_open(
        self, being: Being, conversation: Conversation, opened: OpenTurn
    ) -> Outcome:
        amendment = verdicts.of_open_turn(conversation)
        if amendment is None:
            return Outcome(conversation)
        if opened.speaking:
            felt = await self._reconsider(being, conversation, amendment)
            return verdicts.keep(conversation, amendment, felt)
        if verdicts.changes_prompt(opened.reading, amendment.reading):
            return self._start_again(conversation, cause="cue")
        try:
            felt = await self._reconsider(being, conversation, amendment)
        except Unavailable as error:  # a new try waits for the genome in its queue
            log.warning("draft dropped for want of the genome", exc_info=error)
            return self._start_again(conversation, cause="genome")
        if felt.drift > verdicts.TOLERANCE:
            return self._start_again(conversation, cause="signals")
        return verdicts.keep(conversation, amendment, felt)

    async def _amend_last(
        self, being: Being, conversation: Conversation, amendment: Amendment
    ) -> Outcome:
        reply = await self.transcript.find(being, amendment.turn.id)
        assert reply
        felt = await self._reconsider(being, conversation, amendment)
        return verdicts.amend_last(conversation, amendment, felt, reply)

    def _start_again(self, conversation: Conversation, *, cause: str) -> Outcome:
        metrics.RESTARTS.add(1, {"cause": cause})
        return verdicts.start_again(conversation, self.clock())

    async def _reconsider(
        self, being: Being, conversation: Conversation, amendment: Amendment
    ) -> Reconsidered:
        loops = await self.context_builder.open_loops(being, conversation, amendment.turn.opened_at)
        command = Reconsider(
            being=being,
            turn=amendment.turn,
            reading=amendment.reading.feelings(),
            relationship=amendment.relationship.but(pending_foresight=loops.pending),
        )
        return await self.bus.request(command)
