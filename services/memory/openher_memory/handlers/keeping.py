"""Keeps something that the user tells her to."""

from dataclasses import dataclass

from openher_contracts.bus.commands import KeepMemory
from openher_contracts.memories import Memory
from openher_memory.conversation.errors import STARTED_OVER
from openher_memory.conversation.state import Conversation
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.state import Knowledge, change_of_facts
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.facts.view import KEPT_BYTES
from openher_memory.handlers.scrubbing import Scrubber
from openher_runtime.clock import Clock
from openher_runtime.errors import Declined
from openher_runtime.store import Change

NO_ROOM_TO_KEEP = (
    f"What she has been told to keep would pass {KEPT_BYTES:,} bytes. Forget or shorten some of it."
)


@dataclass(frozen=True, slots=True)
class KeepHandlers:
    clock: Clock
    transcript: Transcript
    fact_store: FactStore
    scrubber: Scrubber

    async def keep_memory(self, command: KeepMemory) -> Memory:
        """The same text again is the same memory."""
        being = command.being
        text = command.text.strip()
        conversation = await self._conversation(command)
        tries: list[Fact] = []

        def kept_already(knowledge: Knowledge) -> list[int]:
            lines = knowledge.view.of_them
            return [line.seq for line in lines if line.kind == "kept" and line.note.text == text]

        async def about(knowledge: Knowledge) -> list[int]:
            return kept_already(knowledge)

        def keep(knowledge: Knowledge, facts: list[Fact]) -> Change[Knowledge]:
            if knowledge.generation > conversation.generation:
                raise Declined(STARTED_OVER.code, STARTED_OVER.message)
            if seqs := kept_already(knowledge):
                tries.extend(fact for fact in facts if fact.seq in seqs)
                return Change(knowledge)
            if not knowledge.view.has_room_to_keep(text):
                raise Declined("too_large", NO_ROOM_TO_KEEP)
            seq = knowledge.facts + 1
            tries.append(
                Fact(
                    seq=seq,
                    id=f"fact-{seq}",
                    text=text,
                    kind="kept",
                    at=self.clock(),
                    since=knowledge.studied,
                )
            )
            return change_of_facts(knowledge, facts, [*facts, tries[-1]])

        await self.fact_store.update(being, keep, about=about)
        return tries[-1].public()

    async def _conversation(self, command: KeepMemory) -> Conversation:
        """The conversation, stored if it was not, so that a start over finds her."""
        conversation = await self.transcript.change(command.being, lambda same: same)
        if conversation.is_void(command.epoch):
            raise Declined(STARTED_OVER.code, STARTED_OVER.message)
        if conversation.scrubbing:  # the end of a start over would take this too
            await self.scrubber.scrub(command.being)
        return conversation
