"""Queries about a conversation and what she remembers of it. None changes anything."""

import asyncio
from dataclasses import dataclass

from openher_contracts.base import Being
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
    SearchMemories,
    Status,
)
from openher_contracts.insight import Bond, Monologue, OnHerMind
from openher_contracts.memories import Memories, Memory
from openher_language.dates import local_date
from openher_memory.conversation.errors import TURN_CHANGED
from openher_memory.conversation.notices import OF_A_VERDICT
from openher_memory.conversation.state import Conversation
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.prompt_context import ContextBuilder
from openher_memory.derived.search.recall import Recall, Recalled
from openher_models.reflex import Reflex
from openher_runtime.clock import Clock
from openher_runtime.errors import Declined

_RELATIONSHIP_SAMPLES = 40
_SEARCH_SECONDS = 2.0  # someone who searches would rather wait than miss something


@dataclass(frozen=True, slots=True)
class QueryHandlers:
    clock: Clock
    transcript: Transcript
    fact_store: FactStore
    recall: Recall
    context_builder: ContextBuilder
    reflex: Reflex

    async def read_messages(self, query: ReadMessages) -> Page:
        page = await self.transcript.page(query.being, query.after, query.limit)
        messages = [each.public() for each in page.messages]
        return Page(messages=messages, through=page.through, more=page.more)

    async def read_status(self, query: ReadStatus) -> Status:
        conversation = await self.transcript.conversation(query.being)
        loops = await self.context_builder.open_loops(query.being, conversation, self.clock())
        return Status(
            seq=conversation.seq,
            replies=conversation.replies,
            generation=conversation.generation,
            revision=conversation.revision,
            typing=conversation.typing,
            errors=conversation.errors,
            relationship=conversation.relationship.but(pending_foresight=loops.pending),
        )

    async def find_reply(self, query: FindReply) -> FoundReply:
        conversation = await self.transcript.conversation(query.being)
        message = await self.transcript.find(query.being, query.id)
        reply = await self.transcript.reply_to(query.being, message) if message else None
        if (message and message.deleted) or (reply and reply.deleted):
            raise Declined("conflict", "That message, or its reply, has been deleted.")
        found = FoundReply(message=None, awaits_verdict=query.id in conversation.unjudged)
        # During a scrub, what the reply replaces is not yet gone from everywhere.
        if reply is None or conversation.scrubbing:
            return found
        if reply.id != query.replaces:
            kinds = OF_A_VERDICT if conversation.seq > reply.seq else ()  # mostly nothing follows
            notices = await self.transcript.notices_of(query.being, query.id, kinds)
            later = tuple(each.public() for each in notices if each.kept and each.seq > reply.seq)
            return found.but(message=reply.public(), later_notices=later)
        if conversation.is_regenerating:
            return found
        errors = (each for each in conversation.set_aside if each.id == reply.id)
        return found.but(error=next(errors, TURN_CHANGED))

    async def read_background(self, query: ReadBackground) -> Background:
        being = query.being
        conversation = await self.transcript.conversation(being)
        if query.id not in conversation.unjudged and (
            query.id in conversation.readings
            or await self.transcript.is_settled(being, conversation, query.id)
        ):
            return Background(perceived=True)
        # What is on its way out must reach no prompt.
        if conversation.scrubbing or conversation.redo or query.is_edit:
            return Background()
        return await self.context_builder.for_critic(being, conversation, query.id)

    async def read_mind(self, query: ReadMind) -> OnHerMind:
        being = query.being
        conversation = await self.transcript.conversation(being)
        loops = await self.context_builder.open_loops(being, conversation, self.clock())
        return OnHerMind(
            pseudonym=conversation.pseudonym if conversation.seq else None,
            open_loops=[each.public() for each in loops.facts],
            summary=(await self.fact_store.by_key(being.key)).summary,
            relationship_history=await self._relationship_history(being, conversation),
        )

    async def _relationship_history(self, being: Being, conversation: Conversation) -> list[Bond]:
        """Sample the relationship from her replies, so that years cost no more than days."""
        steps = range(_RELATIONSHIP_SAMPLES + 1)
        seqs = sorted({conversation.seq * step // _RELATIONSHIP_SAMPLES for step in steps})
        samples = await asyncio.gather(
            *(self.transcript.after(being, max(seq - 2, 0), limit=3) for seq in seqs)
        )
        messages = {each.seq: each for sample in samples for each in sample}.values()
        return [
            Bond(at=each.at, **dict(each.relationship)) for each in messages if each.relationship
        ]

    async def read_monologue(self, query: ReadMonologue) -> Monologue:
        message = await self.transcript.find(query.being, query.id)
        if message is None or message.role != "being" or message.deleted:
            raise Declined("not_found", "There is no message of hers with that id.")
        return Monologue(monologue=message.monologue)

    async def search_memories(self, query: SearchMemories) -> Memories:
        being = query.being
        if not query.text.strip():
            facts = await self.fact_store.all(being.key)
            facts.sort(key=lambda fact: (fact.current, fact.at, fact.seq), reverse=True)
            return Memories(memories=[fact.public() for fact in facts[: query.limit]])
        conversation = await self.transcript.conversation(being)
        today = local_date(self.clock(), conversation.timezone)
        days = await asyncio.to_thread(self.reflex.days_asked, query.text, today)
        found = await self.recall.search(
            being,
            conversation,
            query.text,
            days,
            through=conversation.seq,
            limit=query.limit,
            wait=_SEARCH_SECONDS,
        )
        return Memories(memories=_facts_then_messages(found, query.limit))


def _facts_then_messages(found: Recalled, limit: int) -> list[Memory]:
    """Give facts up to half of the places, and the rest to messages that are not their sources."""
    # A skimmed fact is only a piece of its message, which is ranked better.
    facts = [fact for fact in found.facts if not fact.skimmed]
    facts.sort(key=lambda fact: not fact.current)
    facts = facts[: (limit + 1) // 2]
    sources = {id for fact in facts for id in fact.sources}
    memories = [fact.public() for fact in facts]
    memories += [message.memory() for message, _ in found.messages if message.id not in sources]
    return memories[:limit]
