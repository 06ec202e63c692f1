"""Deleting, forgetting, correcting and starting over."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from openher_contracts.base import Being
from openher_contracts.bus.commands import CorrectMemory, DeleteMessage, ForgetMemory, StartOver
from openher_contracts.memories import Corrected, Forgotten, Memory
from openher_memory.conversation import revisions
from openher_memory.conversation.state import MESSAGE_MEMORY, Conversation, StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.facts.state import Fact, Knowledge, saved
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.facts.unlearning import corrected
from openher_memory.derived.provenance.tracing import Provenance, Removal, as_memory
from openher_memory.handlers.erasure import Forgetting
from openher_memory.handlers.turns import Turns
from openher_runtime.clock import Clock
from openher_runtime.errors import Declined
from openher_runtime.store import Change

_NO_MEMORY = "There is no memory with that id."


@dataclass(frozen=True, slots=True)
class Removals:
    clock: Clock
    transcript: Transcript
    fact_store: FactStore
    provenance: Provenance
    forgetting: Forgetting
    turns: Turns

    async def delete_message(self, query: DeleteMessage) -> Forgotten:
        being = query.being
        related: list[Memory] = []

        async def delete(conversation: Conversation) -> Change[Conversation]:
            message = await self.transcript.find(being, query.id)
            if message is None:
                raise Declined("not_found", "There is no message with that id.")
            if message.status == "deleted":
                return Change(conversation)
            removal = await self.provenance.of_deleting(being, [message])
            related[:] = removal.related
            return removal.applied_to(conversation)

        await self.forgetting.begin(being, delete)
        return await self._finish(being, related)

    async def forget_memory(self, query: ForgetMemory) -> Forgotten:
        _, removal = await self._hide(query.being, query.id)
        return await self._finish(query.being, removal.related)

    async def correct_memory(self, query: CorrectMemory) -> Corrected:
        being, text = query.being, query.text.strip()
        memory = await self._find(being, query.id)
        if memory.text.split() == text.split():
            return Corrected(**dict(as_memory(memory)))
        if isinstance(memory, StoredMessage) and memory.role != "user":
            raise Declined("conflict", "Her own words cannot be corrected. Forget or delete them.")
        conversation, removal = await self._hide(being, query.id, instead=text)
        readable = self.provenance.can_read_dates_in(text)
        written: list[Fact] = []

        def correct(knowledge: Knowledge, facts: list[Fact]) -> Change[Knowledge]:
            old = next((each for each in facts if each.id == query.id), None)
            if knowledge.generation > conversation.generation or (
                isinstance(memory, Fact) and not old
            ):
                raise Declined("not_found", _NO_MEMORY)
            seq = knowledge.facts + 1
            old = old or Fact(seq=seq, id=f"fact-{seq}", text="", at=self.clock())
            right = corrected(old, text, self.clock(), conversation.timezone, readable=readable)
            # No later than the summary that may next take it in.
            written[:] = [right.but(since=min(removal.since, knowledge.studied))]
            return saved(knowledge, facts, [*(f for f in facts if f.seq != old.seq), *written])

        await self.fact_store.update(being, correct)
        await self.turns.scrub(being)
        return Corrected(**dict(written[0].public()), related=removal.related)

    async def start_over(self, query: StartOver) -> Forgotten:
        if not (query.epoch or await self.transcript.exists(query.being)):
            return Forgotten(everos="not used")
        now = self.clock()
        await self.forgetting.begin(
            query.being,
            lambda conversation: revisions.started_over(conversation, query.epoch, now),
            if_damaged=lambda remains: revisions.started_over(
                revisions.with_counts_ahead(remains, now), query.epoch, now
            ),
        )
        return await self._finish(query.being, [])

    async def _hide(self, being: Being, id: str, instead: str = "") -> tuple[Conversation, Removal]:
        removals: list[Removal] = []

        async def hide(conversation: Conversation) -> Change[Conversation]:
            memory = await self._find(being, id)
            removals.append(await self.provenance.of_forgetting(being, memory, instead))
            return removals[-1].applied_to(conversation)

        conversation = await self.forgetting.begin(being, hide)
        return conversation, removals[-1]

    async def _find(self, being: Being, id: str) -> Fact | StoredMessage:
        if fact := await self.fact_store.find(being, id):
            return fact
        if seq := re.fullmatch(rf"{MESSAGE_MEMORY}([1-9][0-9]{{0,14}})", id):
            for message in await self.transcript.at(being, [int(seq[1])]):
                if message.kept:
                    return message
        raise Declined("not_found", _NO_MEMORY)

    async def _finish(self, being: Being, related: Sequence[Memory]) -> Forgotten:
        everos = await self.turns.scrub(being)
        return Forgotten(everos=everos, related=related)
