"""What other services ask of memory in the course of a turn."""

import asyncio
from dataclasses import dataclass

from openher_contracts.bus.commands import ClaimTurn, TurnClaim
from openher_contracts.bus.queries import (
    Background,
    FindReply,
    FoundReply,
    Page,
    ReadBackground,
    ReadMessages,
    ReadMind,
    ReadMonologue,
    ReadStatus,
    Status,
)
from openher_contracts.frames import Error
from openher_contracts.insight import Bond, Monologue, OnHerMind
from openher_memory.conversation import turn_taking
from openher_memory.derived import budget
from openher_memory.derived.prompt_context import ContextBuilder, session_context
from openher_runtime.clock import Clock
from openher_runtime.errors import Declined

_BACKGROUND_LINES, _BACKGROUND_BYTES = 5, 400
_SAMPLES = 40
_GIVEN_UP = Error(code="conflict", message="That turn has since been changed.")


@dataclass(frozen=True, slots=True)
class Answers:
    context_builder: ContextBuilder
    clock: Clock

    async def messages(self, query: ReadMessages) -> Page:
        found = await self.context_builder.transcript.after(
            query.being, query.after, query.limit + 1
        )
        page = found[: query.limit]
        return Page(
            messages=tuple(each.public() for each in page if each.status != "deleted"),
            through=page[-1].seq if page else query.after,
            more=len(found) > len(page),
        )

    async def status(self, query: ReadStatus) -> Status:
        conversation = await self.context_builder.transcript.conversation(query.being)
        _, pending = await self.context_builder.loops(query.being, conversation, self.clock())
        return Status(
            seq=conversation.seq,
            generation=conversation.generation,
            revision=conversation.revision,
            typing=conversation.typing,
            errors=conversation.errors,
            relationship=conversation.relationship.model_copy(
                update={"pending_foresight": pending}
            ),
        )

    async def reply(self, query: FindReply) -> FoundReply:
        conversation = await self.context_builder.transcript.conversation(query.being)
        message = await self.context_builder.transcript.find(query.being, query.id)
        reply = message and await self.context_builder.transcript.reply_to(query.being, message)
        if any(each and each.status == "deleted" for each in (message, reply)):
            raise Declined("conflict", "That message, or its reply, has been deleted.")
        if conversation.scrubbing:  # what the reply replaces is not yet gone from everywhere
            return FoundReply(message=None)
        if reply and reply.id == query.replaces:
            if conversation.is_regenerating:
                return FoundReply(message=None)
            errors = (each for each in conversation.set_aside if each.id == reply.id)
            return FoundReply(message=None, error=next(errors, _GIVEN_UP))
        return FoundReply(message=reply.public() if reply else None)

    async def background(self, query: ReadBackground) -> Background:
        being, transcript = query.being, self.context_builder.transcript
        conversation = await transcript.conversation(being)
        if query.id in conversation.readings or await transcript.is_settled(
            being, conversation, query.id
        ):
            return Background(perceived=True)
        # What is on its way out must reach no prompt.
        if conversation.scrubbing or conversation.redo or query.is_edit:
            return Background()
        recent = await transcript.latest(
            being,
            conversation,
            max(conversation.seq - _BACKGROUND_LINES, conversation.history_start),
        )
        knowledge = await self.context_builder.fact_store.by_key(being.key)
        return Background(
            recent=tuple(
                budget.line(each, _BACKGROUND_BYTES)
                for each in recent
                if conversation.is_in_view(each) and not each.notice and each.id != query.id
            ),
            session=session_context(
                conversation, knowledge, await self.context_builder.everos.outbox(being)
            ),
        )

    async def mind(self, query: ReadMind) -> OnHerMind:
        """The relationship is sampled, so that years of it cost no more than days."""
        being, transcript = query.being, self.context_builder.transcript
        conversation = await transcript.conversation(being)
        places = sorted({conversation.seq * step // _SAMPLES for step in range(_SAMPLES + 1)})
        samples = await asyncio.gather(
            *(transcript.after(being, max(seq - 2, 0), 3) for seq in places)
        )
        replies = {m.seq: m for sample in samples for m in sample}.values()
        loops, _ = await self.context_builder.loops(being, conversation, self.clock())
        return OnHerMind(
            pseudonym=conversation.pseudonym if conversation.seq else None,
            open_loops=[loop.public() for loop in loops],
            summary=(await self.context_builder.fact_store.by_key(being.key)).summary,
            relationship_history=[
                Bond(at=each.at, **dict(each.relationship)) for each in replies if each.relationship
            ],
        )

    async def monologue(self, query: ReadMonologue) -> Monologue:
        message = await self.context_builder.transcript.find(query.being, query.id)
        if message is None or message.role != "being" or message.status == "deleted":
            raise Declined("not_found", "There is no message of hers with that id.")
        return Monologue(monologue=message.monologue)

    async def floor(self, query: ClaimTurn) -> TurnClaim:
        conversation = await self.context_builder.transcript.change(
            query.being,
            lambda t: turn_taking.hold(t, query.turn, self.clock(), speaking=query.speaking),
        )
        return TurnClaim(held=conversation.holds(query.turn))
