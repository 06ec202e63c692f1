"""Keeps this replica's search indexes up to date with the store."""

import asyncio
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import structlog

from openher_memory.conversation.state import Conversation, StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.search.index import (
    IndexConflict,
    IndexEntry,
    Indexes,
    Progress,
    Speaker,
)
from openher_memory.derived.search.links import links_of
from openher_memory.derived.search.ranking import traits_of
from openher_memory.derived.search.terms import spaced
from openher_memory.derived.search.vectors import embed, embed_groups
from openher_models.embeddings import EmbeddingModel
from openher_models.local_embeddings import Embedding
from openher_runtime.errors import UnreadableState
from openher_runtime.tasks import KeyedLocks, SerialExecutor

# How many are indexed in one step, which a removal may have to wait for.
_MESSAGES_PER_STEP = 64
_FACTS_PER_STEP = 100
_MAX_QUICK_WRITE = 28  # messages: writing more is worth a trip to a thread

log = structlog.get_logger()


class Indexer:
    """Every use of `indexes`, here and elsewhere, must go through `executor`."""

    def __init__(
        self,
        transcript: Transcript,
        fact_store: FactStore,
        indexes: Indexes,
        executor: SerialExecutor,
        embedding_model: EmbeddingModel | None,
    ) -> None:
        self._transcript = transcript
        self._fact_store = fact_store
        self._indexes = indexes
        self._executor = executor
        self._embedding_model = embedding_model
        self._locks = KeyedLocks()
        self._updates: dict[str, asyncio.Task[bool]] = {}

    async def progress(self, key: str) -> Progress | None:
        """`None` if this replica has no index for the key."""
        return await self._executor.run(partial(self._indexes.progress, key))

    def update(self, key: str) -> asyncio.Task[bool]:
        """Index what is new, in the background. The task says whether it could."""
        if key not in self._updates:
            self._updates[key] = asyncio.create_task(self._catch_up(key))
        return self._updates[key]

    async def remove_redacted(self, key: str) -> None:
        """Take redacted messages and stale facts out of the index, if there is one."""
        async with self._locks[key]:
            try:
                while progress := await self.progress(key):
                    with suppress(IndexConflict):
                        conversation = await self._transcript.by_key(key)
                        if progress := await self._follow_redactions(key, conversation, progress):
                            await self._index_facts(key, progress, limit=0)
                        return
            except sqlite3.DatabaseError as error:
                log.warning("index dropped", exc_info=error)
                await self._delete(key)

    async def remove_all_redacted(self) -> None:
        """Do so for every index, since this replica may have been away during a removal."""
        for key in await self._executor.run(self._indexes.keys, slow=True):
            try:
                await self.remove_redacted(key)
                await asyncio.sleep(0)
            except Exception as error:
                log.warning("index dropped", exc_info=error)
                await self._delete(key)

    def cancel_updates(self) -> None:
        for update in self._updates.values():
            update.cancel()

    async def _catch_up(self, key: str) -> bool:
        try:
            has_more = True
            while has_more:
                with suppress(IndexConflict):
                    has_more = await self._step(key)
        except Exception as error:
            log.warning("indexing failed", exc_info=error)
            return False
        finally:
            del self._updates[key]
        return True

    async def _step(self, key: str) -> bool:
        """Index one small batch, so that a rebuild holds up no search. True if more may wait."""
        async with self._locks[key]:
            # In this order, so that the conversation is never the older of the two.
            progress = await self.progress(key)
            conversation = await self._transcript.by_key(key)
            if progress:
                progress = await self._follow_redactions(key, conversation, progress)
            if progress is None:
                progress = Progress(conversation.pseudonym, conversation.revision)
            knowledge = await self._fact_store.by_key(key)
            if conversation.seq == 0 and not knowledge.facts:
                return False
            if knowledge.generation < conversation.generation:  # they are about to be erased
                return False
            if progress.seq < conversation.seq:
                await self._index_messages(key, progress)
                return True
            return await self._index_facts(key, progress, limit=_FACTS_PER_STEP)

    async def _follow_redactions(
        self, key: str, conversation: Conversation, progress: Progress
    ) -> Progress | None:
        """Remove the messages that have been redacted, and return the new progress.

        An index of some other conversation is deleted, and then it returns `None`.
        """
        if progress.pseudonym != conversation.pseudonym or progress.seq > conversation.seq:
            await self._delete(key)
            return None
        if progress.revision == conversation.revision:
            return progress
        redacted = await self._redacted_since(key, conversation, progress.revision)
        rows = [seq for seq in redacted if seq <= progress.seq]
        revised = progress._replace(revision=conversation.revision)
        write = partial(self._indexes.write, key, progress, revised, remove=rows)
        await self._executor.run(write, slow=True)
        return revised

    async def _redacted_since(
        self, key: str, conversation: Conversation, revision: int
    ) -> list[int]:
        """The seqs that the latest redaction lists or, if those may not be all, every one."""
        listed = conversation.redaction.gone if conversation.redaction else None
        if listed is not None and revision + 1 == conversation.revision:
            return list(listed)
        return [each.seq async for each in self._transcript.all_after(key, 0) if not each.kept]

    async def _index_messages(self, key: str, progress: Progress) -> None:
        messages = await self._transcript.rows(key, progress.seq, _MESSAGES_PER_STEP)
        if not messages:
            if (await self._transcript.by_key(key)).pseudonym != progress.pseudonym:
                return  # they have just started over, which the next step will find
            raise UnreadableState(f"conversation:{key} has lost messages")
        vectors = await embed(self._embedding_model, [_searchable_text(each) for each in messages])
        items = [_entry(each, vector) for each, vector in zip(messages, vectors, strict=True)]
        further = progress._replace(seq=progress.seq + len(messages))
        write = partial(self._indexes.write, key, progress, further, add=items)
        await self._executor.run(write, slow=len(items) > _MAX_QUICK_WRITE)

    async def _index_facts(self, key: str, progress: Progress, *, limit: int) -> bool:
        """Remove every stale fact, and add up to `limit` missing ones. True if more wait."""
        knowledge = await self._fact_store.by_key(key)
        if knowledge.edition == progress.edition:
            return False
        changed = knowledge.changed_since(progress.edition)
        if changed is None:
            found = await self._fact_store.all(key)
        else:
            found = await self._fact_store.at(key, changed)
        facts = {fact.seq: fact for fact in found if fact.text}
        indexed = await self._executor.run(
            partial(self._indexes.fact_texts, key, changed), slow=True
        )
        stale = {
            seq
            for seq, text in indexed.items()
            if seq not in facts or text != spaced(facts[seq].all_words)
        }
        missing = [fact for seq, fact in facts.items() if seq not in indexed or seq in stale]

        has_more = len(missing) > limit
        links: dict[int, Sequence[str]] = dict.fromkeys(stale, ())
        if not has_more:
            links |= {seq: links_of(fact) for seq, fact in facts.items()}
        write = partial(
            self._indexes.write,
            key,
            progress,
            progress if has_more else progress._replace(edition=knowledge.edition),
            add=await self._fact_entries(missing[:limit]),
            remove=[-seq for seq in stale],
            links=links,
        )
        await self._executor.run(write, slow=True)
        return has_more

    async def _fact_entries(self, facts: Sequence[Fact]) -> list[IndexEntry]:
        """A fact lies between its own words and the occasions on which it would matter."""
        groups = [[fact.text, fact.text, *fact.matters] for fact in facts]
        vectors = await embed_groups(self._embedding_model, groups)
        return [
            IndexEntry(-fact.seq, fact.all_words, vector)
            for fact, vector in zip(facts, vectors, strict=True)
        ]

    async def _delete(self, key: str) -> None:
        await self._executor.run(partial(self._indexes.delete, key))


def _searchable_text(message: StoredMessage) -> str:
    return message.text if message.kept else ""


def _entry(message: StoredMessage, vector: Embedding | None) -> IndexEntry:
    speaker = None
    if message.name and message.kept:
        speaker = Speaker(message.name, is_user=message.role == "user")
    return IndexEntry(message.seq, _searchable_text(message), vector, traits_of(message), speaker)
