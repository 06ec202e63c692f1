"""Searches a being's facts and messages.

An index gives only seqs. The texts are then read from the store, so an index that is out of date
cannot bring back what was removed.
"""

import asyncio
import sqlite3
from collections.abc import Collection, Sequence
from datetime import date
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import structlog

from openher_contracts.base import Being
from openher_contracts.frames import MAX_SEQ
from openher_memory.conversation.state import Conversation, StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.state import Knowledge
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.search import links
from openher_memory.derived.search.index import Indexes, Progress, holding_among
from openher_memory.derived.search.indexer import Indexer
from openher_memory.derived.search.question import Question, parse_question
from openher_memory.derived.search.ranking import Array, FactsWanted
from openher_memory.derived.search.vectors import embed
from openher_models.embeddings import EmbeddingModel
from openher_models.local_embeddings import Embedding
from openher_runtime.tasks import SerialExecutor

_SIMILAR_FACTS = 5  # for each text
_MAX_LAG = 14  # messages: indexing starts just before the oldest of them leaves the prompt
_MAX_QUICK_SEARCH = 5000  # messages: searching more is worth a trip to a thread
_WAIT_SECONDS = 0.25  # of a turn: for the index, and again for the query's embedding
_BACKGROUND_WAIT_SECONDS = 1.0
_NOTHING_IS_CLOSE = 1.0  # as a threshold: no cosine is higher
_UNRELATED_TEXTS = [
    "the bus was late again",
    "I baked a lemon cake",
    "is your sister a lawyer?",
    "it may snow",
]

log = structlog.get_logger()


class RecalledMessage(NamedTuple):
    message: StoredMessage
    direct: bool  # relevant in itself, and not only through the messages around it


class Recalled(NamedTuple):
    """Each list has the best first."""

    facts: list[Fact]
    messages: list[RecalledMessage]
    past_facts: Sequence[Fact] = ()  # those that the messages told, and are no longer true
    near: Collection[int] = ()  # the seqs of the facts that are relevant in themselves


class Recall:
    """With no `embedding_model`, it searches by keyword alone."""

    def __init__(
        self,
        transcript: Transcript,
        fact_store: FactStore,
        indexes: Indexes,
        embedding_model: EmbeddingModel | None,
    ) -> None:
        self._transcript = transcript
        self._fact_store = fact_store
        self._indexes = indexes
        self._embedding_model = embedding_model
        self._executor = SerialExecutor("recall")
        self._indexer = Indexer(transcript, fact_store, indexes, self._executor, embedding_model)
        self._close: float | None = None  # the model's threshold, measured by the first search

    async def search(
        self,
        being: Being,
        conversation: Conversation,
        text: str,
        days: tuple[date, date] | None,
        *,
        through: int,
        limit: int,
        wait: float = _WAIT_SECONDS,
        knowledge: Knowledge | None = None,
        facts_wanted: FactsWanted | None = None,
    ) -> Recalled:
        """Find up to `limit` of the messages up to seq `through`, and by default as many facts.

        `days` are the first and last of those that the text asks about.
        It waits `wait` seconds for an index that is behind, and then searches what there is.
        A caller that has just read the stored `knowledge` passes it, which saves reading it again.
        """
        if knowledge is None:
            knowledge = await self._fact_store.by_key(being.key)
        if not await self._prepare_index(being, conversation, knowledge, through, wait):
            return Recalled([], [])

        names = await self._executor.run(partial(self._indexes.speaker_names, being.key))
        question = parse_question(text, names, days)
        vector, close = await self._embed_question(question, wait)
        search = partial(
            self._indexes.search,
            being.key,
            question,
            vector,
            close=close,
            through=through,
            limit=limit,
            facts_wanted=facts_wanted or FactsWanted(limit),
        )
        result = await self._executor.run(search, slow=conversation.seq > _MAX_QUICK_SEARCH)

        facts = await self._fact_store.at(being.key, [hit.seq for hit in result.facts])
        messages = await self._transcript.at(being, [hit.seq for hit in result.messages])
        direct = {hit.seq for hit in result.messages if hit.direct}
        return Recalled(
            [fact for fact in facts if fact.text],
            [RecalledMessage(each, each.seq in direct) for each in messages if each.kept],
            await self._past_facts(being, messages) if knowledge.facts else (),
            {hit.seq for hit in result.facts if hit.direct},
        )

    async def facts_with(
        self, being: Being, knowledge: Knowledge, keys: Sequence[str], words: Sequence[str] = ()
    ) -> set[int]:
        """The seqs of the facts that have any of the links or words, and perhaps of others.

        Removals depend on it, so it includes all that the index has yet to follow.
        """
        every = set(range(1, knowledge.facts + 1)) if keys or words else set()
        try:
            if not every or await self._indexer.progress(being.key) is None:
                return every
            terms = [f'"{word}"' for word in words]
            look_up = partial(self._indexes.facts_with, being.key, keys, terms)
            progress, seqs = await self._executor.run(look_up, slow=True)
        except sqlite3.DatabaseError as error:
            log.warning("every fact is read, for want of an index", exc_info=error)
            return every
        conversation = await self._transcript.conversation(being)
        changed = knowledge.changed_since(progress.edition)
        if changed is None or progress.pseudonym != conversation.pseudonym:
            return every
        return seqs | changed

    async def similar_facts(
        self, being: Being, conversation: Conversation, texts: Sequence[str]
    ) -> set[int] | None:
        """The seqs of the facts nearest to each text. `None` if the index cannot tell just now."""
        update = self.update_index(being)
        await asyncio.wait([update], timeout=_BACKGROUND_WAIT_SECONDS)
        if not (update.done() and update.result()):
            return None
        seqs: set[int] = set()
        try:
            knowledge = await self._fact_store.by_key(being.key)
            for text in texts:
                recalled = await self.search(
                    being,
                    conversation,
                    text,
                    None,
                    through=0,
                    limit=_SIMILAR_FACTS,
                    knowledge=knowledge,
                )
                seqs.update(fact.seq for fact in recalled.facts)
        except Exception as error:
            log.warning("recall failed", exc_info=error)
            return None
        return seqs

    async def messages_with(
        self, being: Being, words: Sequence[str], *, through: int = MAX_SEQ
    ) -> list[Array]:
        """For each word, the seqs of the messages that hold it and that she can see.

        Removals depend on it, so it never waits for indexing, and also reads what is not indexed.
        """
        if not words:
            return []
        terms = [f'"{word}"' for word in words]
        await self._indexer.remove_redacted(being.key)
        progress = await self._indexer.progress(being.key) or Progress()
        unindexed = await self._kept_texts(being, after=progress.seq, through=through)
        holding = await asyncio.to_thread(holding_among, unindexed, terms)
        if progress.seq:
            look_up = partial(self._indexes.holding, being.key, terms)
            indexed = await self._executor.run(look_up, slow=True)
            holding = [np.concatenate(pair) for pair in zip(indexed, holding, strict=True)]
        return [seqs[(seqs > 0) & (seqs <= through)] for seqs in holding]

    def update_index(self, being: Being) -> asyncio.Task[bool]:
        """Index what is new, in the background. The task says whether it could."""
        return self._indexer.update(being.key)

    async def remove_redacted(self, key: str) -> None:
        """Take what has been redacted out of this replica's index, if it has one."""
        await self._indexer.remove_redacted(key)

    async def remove_all_redacted(self) -> None:
        """Take what has been redacted out of all of this replica's indexes."""
        await self._indexer.remove_all_redacted()

    async def aclose(self) -> None:
        self._indexer.cancel_updates()
        await self._executor.run(self._indexes.close, slow=True)
        self._executor.close()

    async def _past_facts(self, being: Being, messages: Sequence[StoredMessage]) -> list[Fact]:
        keys = [links.once_told_by(each.id) for each in messages]
        _, seqs = await self._executor.run(partial(self._indexes.facts_with, being.key, keys))
        facts = await self._fact_store.at(being.key, sorted(seqs))
        return [fact for fact in facts if fact.text and fact.replaced_by and fact.kind != "hers"]

    async def _prepare_index(
        self,
        being: Being,
        conversation: Conversation,
        knowledge: Knowledge,
        through: int,
        wait: float,
    ) -> bool:
        """Have the index catch up, if it must. False if there is nothing to search.

        Messages after `through` can wait to be indexed, which costs far less in batches.
        """
        progress = await self._indexer.progress(being.key) or Progress()
        if conversation.seq - progress.seq >= _MAX_LAG:
            self.update_index(being)
        if not through and not knowledge.edition:
            return False
        is_current = (
            progress.pseudonym == conversation.pseudonym
            and progress.revision == conversation.revision
            and through <= progress.seq <= conversation.seq
            and progress.edition == knowledge.edition
        )
        if is_current:
            return True
        await asyncio.wait([self.update_index(being)], timeout=wait)
        return await self._indexer.progress(being.key) is not None

    async def _embed_question(
        self, question: Question, wait: float
    ) -> tuple[Embedding | None, float]:
        """The question's vector, and the cosine above which another is close to it."""
        model = self._embedding_model
        if model is None or not question.terms:
            return None, _NOTHING_IS_CLOSE
        seconds = wait + _WAIT_SECONDS if self._close is None else wait
        try:
            async with asyncio.timeout(seconds):
                if self._close is None:
                    self._close = await _measure_close(model)
                [vector] = await embed(model, [question.text])
                return vector, self._close
        except Exception as error:
            log.warning("recalling by keywords alone", exc_info=error)
            return None, _NOTHING_IS_CLOSE

    async def _kept_texts(self, being: Being, *, after: int, through: int) -> dict[int, str]:
        texts = {}
        async for message in self._transcript.all_after(being.key, after):
            if message.seq > through:
                break
            if message.kept:
                texts[message.seq] = message.text
        return texts


async def _measure_close(model: EmbeddingModel) -> float:
    """The cosine that is 30% of the way from unrelated texts to identical ones.

    It is measured, since models differ in how alike they find unrelated texts.
    """
    pairs = combinations(await model.embed_all(_UNRELATED_TEXTS), 2)
    unrelated = float(np.mean([one @ other for one, other in pairs]))
    return 0.3 + 0.7 * unrelated
