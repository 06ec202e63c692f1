"""Searching, importing and exporting what she remembers."""

import asyncio
from dataclasses import dataclass

from openher_contracts.bus.commands import ImportHistory
from openher_contracts.bus.queries import (
    Export,
    Exported,
    ExportedMessage,
    ExportedPage,
    ExportMessages,
    SearchMemories,
)
from openher_contracts.frames import Reload
from openher_contracts.memories import Imported, Memories
from openher_language.dates import local_date
from openher_memory.conversation import revisions
from openher_memory.conversation.state import Conversation
from openher_memory.derived.facts.extractor import FactExtractor
from openher_memory.derived.prompt_context import ContextBuilder
from openher_memory.handlers.turns import STARTED_OVER
from openher_runtime.errors import Declined, Unavailable
from openher_runtime.service import Runtime
from openher_runtime.store import Change

_EXPORT_PAGE = 100
_SEARCH_WAIT = 2.0  # someone who searches would rather wait than miss something


@dataclass(frozen=True, slots=True)
class Control:
    runtime: Runtime
    context_builder: ContextBuilder
    extractor: FactExtractor

    async def recollect(self, query: SearchMemories) -> Memories:
        being, limit = query.being, query.limit
        if not query.text.strip():
            facts = sorted(
                await self.context_builder.fact_store.all(being.key),
                key=lambda f: (f.current, f.at),
            )
            return Memories(memories=tuple(f.public() for f in facts[::-1][:limit]))
        conversation = await self.context_builder.transcript.conversation(being)
        today = local_date(self.runtime.clock(), conversation.timezone)
        found = await self.context_builder.recall.search(
            being,
            conversation,
            query.text,
            today,
            through=conversation.seq,
            limit=limit,
            wait=_SEARCH_WAIT,
        )
        # A skimmed fact is only a piece of its message, which is ranked better.
        facts = sorted((f for f in found.facts if not f.skimmed), key=lambda fact: not fact.current)
        facts = facts[: (limit + 1) // 2]
        covered = {id for fact in facts for id in fact.sources}
        messages = [each.memory() for each, _ in found.messages if each.id not in covered]
        return Memories(memories=(*(fact.public() for fact in facts), *messages)[:limit])

    async def import_history(self, query: ImportHistory) -> Imported:
        being, transcript, added = query.being, self.context_builder.transcript, 0
        past = [each for each in query.messages if each.role != "notice"]

        async def add(conversation: Conversation) -> Change[Conversation]:
            nonlocal added
            if conversation.is_void(query.epoch):
                raise Declined(STARTED_OVER.code, STARTED_OVER.message)
            known = await transcript.known(being, [each.id for each in past])
            new = [each for each in past if each.id not in known]
            added, latest = (
                len(new),
                await transcript.latest(being, conversation, conversation.seq - 1),
            )
            newest_at = latest[-1].at if latest else None
            return await asyncio.to_thread(revisions.with_past, conversation, new, newest_at)

        await transcript.update(being, add)
        if added:
            await self.runtime.bus.send_frames(being, Reload())
        await self.extractor.plan(being)
        await self.context_builder.everos.plan(being)
        for _ in range(2):  # the first update may have been ending as the messages came
            if not await asyncio.shield(self.context_builder.recall.update(being)):
                raise Unavailable("the messages are stored, but could not be indexed")
        return Imported(imported=added, already_known=len(past) - added)

    async def export_messages(self, query: ExportMessages) -> ExportedPage:
        page = await self.context_builder.transcript.after(query.being, query.after, _EXPORT_PAGE)
        return ExportedPage(
            messages=[
                ExportedMessage.model_validate(each, from_attributes=True)
                for each in page
                if each.status != "deleted"
            ],
            through=page[-1].seq if page else query.after,
            more=len(page) == _EXPORT_PAGE,
        )

    async def export(self, query: Export) -> Exported:
        key = query.being.key
        remote = await self.context_builder.everos.outbox(query.being)
        parts = {
            "memories": [fact.public() for fact in await self.context_builder.fact_store.all(key)],
            "summary": (await self.context_builder.fact_store.by_key(key)).summary,
            "everos": remote.model_dump(include={"profile", "episodes", "found"}),
        }
        return Exported(parts=parts)
