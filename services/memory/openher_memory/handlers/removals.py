"""Removals: deleting, forgetting, correcting and starting over. Each redacts, and then scrubs."""

import re
from dataclasses import dataclass
from functools import partial

from openher_contracts.base import Being
from openher_contracts.bus.commands import CorrectMemory, DeleteMessage, ForgetMemory, StartOver
from openher_contracts.memories import Corrected, Forgotten, Memory
from openher_memory.conversation import revisions
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import MESSAGE_MEMORY, Conversation, StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.state import Knowledge, change_of_facts
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.facts.unlearning import corrected
from openher_memory.derived.provenance.tracing import Provenance, Removal, as_memory
from openher_memory.handlers.commit import Committer
from openher_memory.handlers.keeping import NO_ROOM_TO_KEEP
from openher_memory.handlers.scrubbing import Scrubber
from openher_models.reflex import language_of
from openher_runtime.clock import Clock
from openher_runtime.errors import Declined
from openher_runtime.store import Change

_MESSAGE_MEMORY_ID = re.compile(rf"{MESSAGE_MEMORY}([1-9][0-9]{{0,14}})")
_NO_MEMORY = "There is no memory with that id."


@dataclass(frozen=True, slots=True)
class RemovalHandlers:
    clock: Clock
    transcript: Transcript
    fact_store: FactStore
    provenance: Provenance
    committer: Committer
    scrubber: Scrubber

    async def delete_message(self, command: DeleteMessage) -> Forgotten:
        being = command.being
        related: list[Memory] = []

        async def decide(conversation: Conversation) -> Outcome:
            nonlocal related
            message = await self.transcript.find(being, command.id)
            if message is None:
                raise Declined("not_found", "There is no message with that id.")
            if message.deleted:
                return Outcome(conversation)
            removal = await self.provenance.of_deleting(being, [message], list_related=True)
            related = removal.related
            return removal.redact(conversation)

        await self.committer.commit_and_send(being, decide)
        return Forgotten(everos=await self.scrubber.scrub(being), related=related)

    async def forget_memory(self, command: ForgetMemory) -> Forgotten:
        _, removal = await self._hide(command.being, command.id)
        return Forgotten(everos=await self.scrubber.scrub(command.being), related=removal.related)

    async def correct_memory(self, command: CorrectMemory) -> Corrected:
        """Hide where a memory came from, and keep the user's words as a fact in its place."""
        being = command.being
        text = command.text.strip()
        memory = await self._find(being, command.id)
        if memory.text.split() == text.split():
            return Corrected(**dict(as_memory(memory)))
        if isinstance(memory, StoredMessage) and memory.role != "user":
            raise Declined("conflict", "Her own words cannot be corrected. Forget or delete them.")
        if isinstance(memory, Fact) and memory.kind == "kept":
            view = (await self.fact_store.by_key(being.key)).view
            if not view.has_room_to_keep(text, instead_of=memory.seq):
                raise Declined("too_large", NO_ROOM_TO_KEEP)
        conversation, removal = await self._hide(being, command.id, instead=text)
        fact = await self._store_correction(being, conversation, memory, text, removal.since)
        await self.scrubber.scrub(being)
        return Corrected(**dict(fact.public()), related=removal.related)

    async def start_over(self, command: StartOver) -> Forgotten:
        being = command.being
        if not (command.epoch or await self.transcript.exists(being)):
            return Forgotten(everos="not used")
        now = self.clock()
        await self.committer.commit_and_send(
            being,
            partial(revisions.start_over, epoch=command.epoch, now=now),
            if_damaged=partial(revisions.start_over_damaged, epoch=command.epoch, now=now),
        )
        return Forgotten(everos=await self.scrubber.scrub(being))

    async def _hide(self, being: Being, id: str, instead: str = "") -> tuple[Conversation, Removal]:
        """Commit the redaction that hides a memory from her."""
        tries: list[Removal] = []

        async def decide(conversation: Conversation) -> Outcome:
            memory = await self._find(being, id)
            removal = await self.provenance.of_forgetting(being, memory, instead)
            tries.append(removal)
            return removal.redact(conversation)

        conversation = await self.committer.commit_and_send(being, decide)
        return conversation, tries[-1]

    async def _store_correction(
        self,
        being: Being,
        conversation: Conversation,
        memory: Fact | StoredMessage,
        text: str,
        since: int,
    ) -> Fact:
        """Reword a fact, or add one in place of a message."""
        readable = language_of(text) in (None, "en", "zh")  # to the parser of dates
        tries: list[Fact] = []

        def correct(knowledge: Knowledge, facts: list[Fact]) -> Change[Knowledge]:
            now = self.clock()
            if isinstance(memory, Fact):
                old = next((each for each in facts if each.id == memory.id), None)
            else:
                seq = knowledge.facts + 1
                old = Fact(seq=seq, id=f"fact-{seq}", text="", at=now)
            if old is None or knowledge.generation > conversation.generation:
                raise Declined("not_found", _NO_MEMORY)
            new = corrected(old, text, now, conversation.timezone, readable=readable)
            # No later than the summary that may next take it in.
            new = new.but(since=min(since, knowledge.studied))
            tries.append(new)
            others = [each for each in facts if each.seq != old.seq]
            return change_of_facts(knowledge, facts, [*others, new])

        about = [memory.seq] if isinstance(memory, Fact) else []
        await self.fact_store.update(being, correct, about=about)
        return tries[-1]

    async def _find(self, being: Being, id: str) -> Fact | StoredMessage:
        if fact := await self.fact_store.find(being, id):
            return fact
        if match := _MESSAGE_MEMORY_ID.fullmatch(id):
            for message in await self.transcript.at(being, [int(match[1])]):
                if message.kept:
                    return message
        raise Declined("not_found", _NO_MEMORY)
