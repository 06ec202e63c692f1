"""Importing a history, and exporting what memory keeps of a being."""

import asyncio
from dataclasses import dataclass

from openher_contracts.bus.commands import ImportHistory
from openher_contracts.bus.queries import (
    Export,
    Exported,
    ExportedMessage,
    ExportedPage,
    ExportMessages,
)
from openher_contracts.memories import Imported
from openher_memory.conversation.errors import STARTED_OVER
from openher_memory.conversation.importing import add_history
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.everos.sync import EverOSSync
from openher_memory.derived.facts.extractor import FactExtractor
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.search.recall import Recall
from openher_memory.handlers.commit import Committer
from openher_runtime.errors import Declined, Unavailable

_EXPORT_PAGE = 100


@dataclass(frozen=True, slots=True)
class TransferHandlers:
    transcript: Transcript
    fact_store: FactStore
    recall: Recall
    extractor: FactExtractor
    everos: EverOSSync
    committer: Committer

    async def import_history(self, command: ImportHistory) -> Imported:
        """Store the messages that are not yet known, and wait until they can be searched."""
        being = command.being
        past = [each for each in command.messages if each.role != "notice"]
        added = 0

        async def decide(conversation: Conversation) -> Outcome:
            nonlocal added
            if conversation.is_void(command.epoch):
                raise Declined(STARTED_OVER.code, STARTED_OVER.message)
            known = await self.transcript.known(being, [each.id for each in past])
            new = [each for each in past if each.id not in known]
            added = len(new)
            newest = await self.transcript.latest(being, conversation, conversation.seq - 1)
            newest_at = newest[-1].at if newest else None
            return await asyncio.to_thread(add_history, conversation, new, newest_at)

        await self.committer.commit_and_send(being, decide)
        await self.extractor.schedule_run(being)
        await self.everos.schedule_run(being)
        for _ in range(2):  # the first update may have been ending as the messages came
            if not await asyncio.shield(self.recall.update_index(being)):
                raise Unavailable("the messages are stored, but could not be indexed")
        return Imported(imported=added, already_known=len(past) - added)

    async def export_messages(self, query: ExportMessages) -> ExportedPage:
        page = await self.transcript.page(query.being, query.after, _EXPORT_PAGE)
        messages = [
            ExportedMessage.model_validate(each, from_attributes=True) for each in page.messages
        ]
        return ExportedPage(messages=messages, through=page.through, more=page.more)

    async def export(self, query: Export) -> Exported:
        key = query.being.key
        outbox = await self.everos.outbox(query.being)
        knowledge = await self.fact_store.by_key(key)
        conversation = await self.transcript.by_key(key)
        facts = await self.fact_store.all(key)
        parts = {
            "memories": [fact.public() for fact in facts],
            "occasions": {fact.id: fact.matters for fact in facts if fact.matters},
            "summary": knowledge.summary,
            "themes": [
                {"text": theme.note.text, "memories": [f"fact-{seq}" for seq in theme.merges]}
                for theme in knowledge.view.themes
            ],
            "reminders": [each.public() for each in conversation.reminders],
            "everos": outbox.model_dump(include={"profile", "episodes", "found"}),
        }
        return Exported(parts=parts)
