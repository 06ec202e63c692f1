"""Writes one being's messages and facts straight into a store, with no handlers."""

from openher_contracts.base import Being
from openher_memory.conversation.state import Redaction, StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.facts.fact import Finding, with_findings
from openher_memory.derived.facts.state import change_of_facts
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.facts.unlearning import after_removal
from openher_runtime.store import Change


class StoredPast:
    """The id of the message at seq 3 is "m3"."""

    def __init__(self, store, clock):
        self.being = Being(user="0" * 32, persona="luna")
        self.transcript = Transcript(store)
        self.fact_store = FactStore(store)
        self._clock = clock

    async def conversation(self):
        return await self.transcript.conversation(self.being)

    async def knowledge(self):
        return await self.fact_store.by_key(self.being.key)

    async def fact_texts(self):
        return [fact.text for fact in await self.fact_store.all(self.being.key)]

    async def add_messages(self, *texts, role="user"):
        def append(conversation):
            messages = [
                StoredMessage(seq=seq, id=f"m{seq}", role=role, text=text, at=self._clock())
                for seq, text in enumerate(texts, conversation.seq + 1)
            ]
            return Change(conversation.but(seq=messages[-1].seq), messages)

        await self.transcript.update(self.being, append)

    async def add_facts(self, *texts):
        findings = [Finding(text, "fact", ("old",), self._clock()) for text in texts]

        def append(knowledge, facts):
            return change_of_facts(
                knowledge, facts, with_findings(facts, findings, knowledge.facts)
            )

        await self.fact_store.update(self.being, append, about=())

    async def delete_message(self, seq):
        """Only in the transcript, as when a removal has just begun."""
        [message] = await self.transcript.at(self.being, [seq])

        def redact(conversation):
            redaction = Redaction(
                from_seq=seq,
                through_seq=conversation.seq,
                attempt=0,
                deleted=[message.id],
                gone=[seq],
            )
            redacted = conversation.but(revision=conversation.revision + 1, redaction=redaction)
            return Change(redacted, [message.but(text="", status="deleted")])

        await self.transcript.update(self.being, redact)

    async def scrub_facts(self):
        """Carry the last deletion through to the facts and the summary."""
        conversation = await self.conversation()
        redaction = conversation.redaction

        def scrub(knowledge, facts):
            knowledge = knowledge.but(revision=conversation.revision)
            return after_removal(
                knowledge, facts, from_seq=redaction.from_seq, deleted=redaction.deleted
            )

        await self.fact_store.update(self.being, scrub, about=())
