"""Keeps the indexes up with the store, and searches them."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from itertools import combinations
from typing import NamedTuple, ParamSpec, TypeVar

import numpy as np
import structlog

from openher_contracts.base import Being
from openher_contracts.frames import MAX_SEQ
from openher_contracts.messages import clip
from openher_memory.conversation.state import Conversation, StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.facts.state import Fact
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.search.index import Indexes, Item, Outrun, Progress, holding_among
from openher_memory.derived.search.question import understand
from openher_memory.derived.search.ranking import Array, traits_of
from openher_memory.derived.search.terms import spaced
from openher_models.embeddings import Embedding, EmbeddingModel
from openher_runtime.errors import UnreadableState
from openher_runtime.tasks import KeyedLocks, SerialExecutor

P = ParamSpec("P")
T = TypeVar("T")

_BATCH, _FACTS_BATCH = 64, 256  # indexed in one step, which a removal may have to wait for
_ALIKE = 5
_STRIDE = 14  # indexing starts at this lag: just before the oldest of them leaves the prompt
_A_LONG_TALK = 5000  # messages, past which a search is worth a trip to a thread
_WAIT = 0.25  # for the index, and again for the query's embedding
# Models differ in how alike they find unrelated texts, so "close" is measured from these.
_UNRELATED = [
    "the bus was late again",
    "I baked a lemon cake",
    "is your sister a lawyer?",
    "it may snow",
]

log = structlog.get_logger()


class Recalled(NamedTuple):
    facts: list[Fact]
    messages: list[tuple[StoredMessage, bool]]  # and whether each is relevant in itself


def _speaker(message: StoredMessage) -> tuple[str, bool] | None:
    return (message.name, message.role == "user") if message.name and message.kept else None


class Recall:
    def __init__(
        self,
        transcript: Transcript,
        fact_store: FactStore,
        indexes: Indexes,
        embedding_model: EmbeddingModel | None,
    ) -> None:
        self._transcript, self._fact_store = transcript, fact_store
        self._indexes, self._meanings = indexes, embedding_model
        self._executor, self._locks = SerialExecutor("recall"), KeyedLocks()
        self._updates: dict[str, asyncio.Task[bool]] = {}
        self._close: float | None = None

    def update(self, being: Being) -> asyncio.Task[bool]:
        """Index what is new, in the background. The task says whether it could."""
        if being.key not in self._updates:
            self._updates[being.key] = asyncio.create_task(self._catch_up(being.key))
        return self._updates[being.key]

    async def search(
        self,
        being: Being,
        conversation: Conversation,
        text: str,
        today: date,
        *,
        through: int,
        limit: int,
        wait: float = _WAIT,
    ) -> Recalled:
        """What is found is read from the store, so a stale index cannot bring anything back.

        Messages after `through` can wait to be indexed, which costs far less in batches.
        """
        edition = (await self._fact_store.by_key(being.key)).edition
        progress = await self._run(self._indexes.progress, being.key) or Progress()
        if conversation.seq - progress.seq >= _STRIDE:
            self.update(being)
        if not (through or edition):
            return Recalled([], [])
        needed = Progress(
            conversation.pseudonym, conversation.revision, max(through, progress.seq), edition
        )
        if progress != needed or progress.seq > conversation.seq:
            await asyncio.wait([self.update(being)], timeout=wait)
            if await self._run(self._indexes.progress, being.key) is None:
                return Recalled([], [])
        question = understand(text, await self._run(self._indexes.names, being.key), today)
        vector, close = await self._meaning_of(question.text, wait) if question.terms else (None, 1)
        found = await (self._toil if conversation.seq > _A_LONG_TALK else self._run)(
            self._indexes.search,
            being.key,
            question,
            vector,
            close=close,
            through=through,
            limit=limit,
        )
        facts = await self._fact_store.at(being, found.facts)
        messages = await self._transcript.at(being, [hit.seq for hit in found.messages])
        direct = {hit.seq for hit in found.messages if hit.direct}
        return Recalled(
            [fact for fact in facts if fact.text],
            [(message, message.seq in direct) for message in messages if message.kept],
        )

    async def facts_like(
        self, being: Being, conversation: Conversation, texts: Sequence[str], today: date
    ) -> set[int] | None:
        """The seqs of the facts nearest to each text. `None` if the index cannot tell just now."""
        await asyncio.wait([update := self.update(being)], timeout=4 * _WAIT)
        if not (update.done() and update.result()):
            return None
        search = partial(self.search, being, conversation, today=today, through=0, limit=_ALIKE)
        try:
            return {fact.seq for text in texts for fact in (await search(text)).facts}
        except Exception as error:
            log.warning("recall failed", exc_info=error)
            return None

    async def holding(
        self, being: Being, words: Sequence[str], *, through: int = MAX_SEQ
    ) -> list[Array]:
        """For each word, the seqs of the messages that hold it and that she can see.

        Forgetting depends on it, so it never waits for indexing, nor stops where that has.
        """
        if not (terms := [f'"{word}"' for word in words]):
            return []
        await self.revise(being.key)
        progress = await self._run(self._indexes.progress, being.key) or Progress()
        rest = {}
        async for message in self._transcript.all_after(being.key, progress.seq):
            if message.seq > through:
                break
            if message.kept:
                rest[message.seq] = message.text
        holding = await asyncio.to_thread(holding_among, rest, terms)
        if progress.seq:
            earlier = await self._toil(self._indexes.holding, being.key, terms)
            holding = [np.concatenate(pair) for pair in zip(earlier, holding, strict=True)]
        return [seqs[(seqs > 0) & (seqs <= through)] for seqs in holding]

    async def revise(self, key: str) -> None:
        """Take what has been redacted out of this replica's index, if it has one."""
        async with self._locks[key]:
            try:
                while progress := await self._run(self._indexes.progress, key):
                    with suppress(Outrun):
                        conversation = await self._transcript.by_key(key)
                        if progress := await self._revised(key, conversation, progress):
                            await self._index_facts(key, progress, room=0)
                        return
            except sqlite3.DatabaseError as error:
                log.warning("index dropped", exc_info=error)
                await self._run(self._indexes.delete, key)

    async def revise_all(self) -> None:
        """For a replica that may have been away while something was erased."""
        for key in await self._toil(self._indexes.keys):
            try:
                await self.revise(key)
                await asyncio.sleep(0)
            except Exception as error:
                log.warning("index dropped", exc_info=error)
                await self._run(self._indexes.delete, key)

    async def aclose(self) -> None:
        for update in self._updates.values():
            update.cancel()
        await self._toil(self._indexes.close)
        self._executor.close()

    async def _catch_up(self, key: str) -> bool:
        try:
            while True:
                with suppress(Outrun):
                    if not await self._step(key):
                        break
        except Exception as error:
            log.warning("indexing failed", exc_info=error)
            return False
        finally:
            del self._updates[key]
        return True

    async def _step(self, key: str) -> bool:
        """One small batch, so that a rebuild holds up no search. False when there is no more."""
        async with self._locks[key]:
            progress = await self._run(self._indexes.progress, key)
            conversation = await self._transcript.by_key(
                key
            )  # second, so that it is never the older
            progress = progress and await self._revised(key, conversation, progress)
            progress = progress or Progress(conversation.pseudonym, conversation.revision)
            if progress.seq >= conversation.seq:
                return bool(conversation.seq) and await self._index_facts(
                    key, progress, _FACTS_BATCH
                )
            messages = await self._transcript.rows(key, progress.seq, _BATCH)
            if not messages:
                raise UnreadableState(f"conversation:{key} has lost messages, or just started over")
            texts = [message.text if message.kept else "" for message in messages]
            items = [
                Item(message.seq, text, vector, traits_of(message), _speaker(message))
                for message, text, vector in zip(
                    messages, texts, await self._vectors(texts), strict=True
                )
            ]
            further = progress._replace(seq=progress.seq + len(messages))
            run = self._toil if len(items) > 2 * _STRIDE else self._run
            await run(self._indexes.write, key, progress, further, add=items)
            return True

    async def _revised(
        self, key: str, conversation: Conversation, progress: Progress
    ) -> Progress | None:
        if progress.conversation != conversation.pseudonym or progress.seq > conversation.seq:
            await self._run(self._indexes.delete, key)
            return None
        if progress.revision != conversation.revision:
            gone = conversation.redaction.gone if conversation.redaction else None
            if gone is None or progress.revision + 1 != conversation.revision:
                gone = tuple(
                    [m.seq async for m in self._transcript.all_after(key, 0) if not m.kept]
                )
            indexed = [seq for seq in gone if seq <= progress.seq]
            before, progress = progress, progress._replace(revision=conversation.revision)
            await self._toil(self._indexes.write, key, before, progress, remove=indexed)
        return progress

    async def _index_facts(self, key: str, progress: Progress, room: int) -> bool:
        """Remove all that are stale, and add as many as there is `room` for. True if more wait."""
        knowledge = await self._fact_store.by_key(key)
        if knowledge.edition == progress.facts:
            return False
        after = knowledge.unchanged_since(progress.facts)
        texts = {fact.seq: fact.text for fact in await self._fact_store.all(key, after)}
        indexed = await self._toil(self._indexes.facts, key, after)
        stale = {seq for seq, text in indexed.items() if text != spaced(texts.get(seq, ""))}
        missing = [seq for seq in texts if seq not in indexed or seq in stale]
        new, more = missing[:room], len(missing) > room
        vectors = await self._vectors([texts[seq] for seq in new])
        await self._toil(
            self._indexes.write,
            key,
            progress,
            progress if more else progress._replace(facts=knowledge.edition),
            add=[Item(-seq, texts[seq], vector) for seq, vector in zip(new, vectors, strict=True)],
            remove=[-seq for seq in stale],
        )
        return more

    async def _vectors(self, texts: Sequence[str]) -> list[Embedding | None]:
        embedding_model, texts = self._meanings, [clip(text, 1000) for text in texts]
        readable = [
            text for text in texts if text and embedding_model and embedding_model.understands(text)
        ]
        vectors = await embedding_model.embed_all(readable) if embedding_model and readable else []
        return [*map(dict(zip(readable, vectors, strict=True)).get, texts)]

    async def _meaning_of(self, text: str, wait: float) -> tuple[Embedding | None, float]:
        """The query's vector, and the cosine from which another is close to it."""
        try:
            async with asyncio.timeout(wait if self._close else wait + _WAIT):
                if self._meanings and self._close is None:
                    pairs = combinations(await self._meanings.embed_all(_UNRELATED), 2)
                    self._close = 0.3 + 0.7 * float(np.mean([a @ b for a, b in pairs]))
                return (await self._vectors([text]))[0], self._close or 1
        except Exception as error:
            log.warning("recalling by keywords alone", exc_info=error)
            return None, 1

    async def _run(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._executor.run(partial(work, *args, **kwargs))

    async def _toil(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._executor.run(partial(work, *args, **kwargs), slow=True)
