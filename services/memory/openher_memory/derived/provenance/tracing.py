"""Works out which messages a removal takes, and which it only offers to the user."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from openher_contracts.base import Being
from openher_contracts.memories import Memory
from openher_language.detection import language_of
from openher_memory.conversation import notices, revisions
from openher_memory.conversation.state import Conversation, StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.facts.state import Fact
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.provenance.echoes import CUT, Echo, Removed, Tracer
from openher_memory.derived.provenance.secret import sentences_of
from openher_memory.derived.search.recall import Recall
from openher_memory.derived.search.terms import content_words, plain_words, stem, telling_words
from openher_models.embeddings import LocalEmbedder
from openher_runtime.store import Change

_MAX_RELATED, _BATCH = 50, 500


class Removal(NamedTuple):
    changed: list[StoredMessage]  # as they are to be stored
    facts: list[str]  # the ids of those that go, beside any learned from a deleted message
    related: list[Memory]  # left alone, though they may hold the same thing
    since: int
    reworded: bool = False  # some that the user can see have lost a sentence

    def applied_to(self, conversation: Conversation) -> Change[Conversation]:
        return revisions.redacted(
            conversation, self.changed, facts=self.facts, since=self.since, reworded=self.reworded
        )


@dataclass(frozen=True, slots=True)
class Provenance:
    transcript: Transcript
    fact_store: FactStore
    recall: Recall
    embedder: LocalEmbedder | None

    async def of_deleting(self, being: Being, messages: Sequence[StoredMessage]) -> Removal:
        """They go with their notices, and her quotes of them are cut from the history."""
        since = min(each.seq for each in messages)
        text = "\n".join(each.text for each in messages if each.role != "notice")
        tracer = await self._trace(being, Removed(text, messages, since))
        ids = [id for each in messages for id in notices.ids_raised_by(each.id)]
        raised = [notice for id in ids if (notice := await self.transcript.find(being, id))]
        borrowers = await self._borrowers(being, tracer, await self.fact_store.all(being.key))
        found = await self._echoes(being, tracer, borrowers.values())
        echoes = [*map(_after_deletion, found)]
        changed = [*map(revisions.tombstone, [*messages, *raised]), *echoes]
        sources = {each.id for each in messages}
        later = [each for each in echoes if each.hidden and sources.isdisjoint(each.reply_to)]
        related = await self._related(being, tracer, [*borrowers.values()], last=later)
        reworded = any(
            new.text not in ("", echo.message.text) for new, echo in zip(echoes, found, strict=True)
        )
        return Removal(changed, [*borrowers], related, since, reworded)

    async def of_forgetting(
        self, being: Being, memory: Fact | StoredMessage, instead: str = ""
    ) -> Removal:
        """Its messages are hidden from her, or she would only learn it from them again."""
        if isinstance(memory, Fact):
            sources = await self._sources(being, memory)
            said = [*dict.fromkeys(_said_of(memory, each) for each in sources)]
            since = min((each.seq for each in sources), default=memory.since)
            text = "\n".join([memory.text, *said])
        else:
            sources, text, since = [memory], memory.text, memory.seq
        tracer = await self._trace(being, Removed(text, sources, since, instead))
        others = [each for each in await self.fact_store.all(being.key) if each.id != memory.id]
        borrowers = await self._borrowers(being, tracer, others)
        echoes = await self._echoes(being, tracer, borrowers.values())
        changed = [*map(revisions.hidden, sources), *map(_unseen, echoes)]
        hidden = {each.id for each in sources}
        siblings = [each for each in others if not hidden.isdisjoint(each.sources)]
        if isinstance(memory, Fact):  # another fact from its message stays, unless it only quotes
            doomed = [each for each in siblings if each.skimmed and each.text in text]
            doomed += [] if instead else [memory]
        else:
            doomed = siblings
        alike = [f for f in siblings if f not in doomed and tracer.secret.stems_in(f.text)]
        related = await self._related(being, tracer, [*alike, *borrowers.values()])
        return Removal(changed, [*(each.id for each in doomed), *borrowers], related, since)

    def can_read_dates_in(self, text: str) -> bool:
        """Whether it seems to be in English or Chinese."""
        if not self.embedder or language_of(text) == "zh":
            return True
        return self.embedder.knows_the_language(plain_words(text))

    async def _sources(self, being: Being, fact: Fact) -> list[StoredMessage]:
        """The messages that it was learned from, and any that say the very same words."""
        found = [await self.transcript.find(being, id) for id in fact.sources]
        sources = {each.id: each for each in found if each and each.status != "deleted"}
        for text in {each.text for each in sources.values()}:
            words = plain_words(text)
            if holding := await self.recall.holding(being, telling_words(text)):
                for each in await self.transcript.at(
                    being, reduce(np.intersect1d, holding).tolist()
                ):
                    if each.role == "user" and each.kept and plain_words(each.text) == words:
                        sources[each.id] = each
        return [*sources.values()]

    async def _trace(self, being: Being, removed: Removed) -> Tracer:
        tracer = await asyncio.to_thread(Tracer, removed, self.embedder)
        words = tracer.secret.words
        holding = await self.recall.holding(being, words, through=removed.since)
        earlier = {word: seqs.tolist() for word, seqs in zip(words, holding, strict=True)}
        await asyncio.to_thread(tracer.note_earlier, earlier)
        seq = removed.since
        while batch := await self.transcript.after(being, seq, _BATCH):
            await asyncio.to_thread(tracer.read, batch)
            seq = batch[-1].seq
        return tracer

    async def _borrowers(
        self, being: Being, tracer: Tracer, facts: Sequence[Fact]
    ) -> dict[str, StoredMessage]:
        """The ids of notes on later messages that took in the removed text, with those messages."""
        suspects = await asyncio.to_thread(
            lambda: [f for f in facts if f.sources and tracer.is_borrowed_by(f.text, "")]
        )
        found = {}
        for fact in suspects:
            source = await self.transcript.find(being, fact.sources[0])
            if (
                source
                and source.seq > tracer.since
                and tracer.is_borrowed_by(fact.text, source.text)
            ):
                found[fact.id] = source
        return found

    async def _echoes(
        self, being: Being, tracer: Tracer, on_the_subject: Iterable[StoredMessage]
    ) -> list[Echo]:
        """With her replies to messages that the note-taker found to be about the removed text."""
        echoes = {echo.message.id: echo for echo in tracer.echoes}
        for message in on_the_subject:
            reply = None if message.imported else await self.transcript.reply_to(being, message)
            if reply and reply.kept:
                unquoted = echoes[reply.id].unquoted if reply.id in echoes else reply.text
                echoes[reply.id] = Echo(reply, spoken=True, unquoted=unquoted)
        return [*echoes.values()]

    async def _related(
        self,
        being: Being,
        tracer: Tracer,
        first: Sequence[Fact | StoredMessage],
        last: Sequence[StoredMessage] = (),
    ) -> list[Memory]:
        likeliest = (await asyncio.to_thread(tracer.related))[:_BATCH]
        theirs = [
            m for m in await self.transcript.at(being, likeliest) if m.role == "user" and m.kept
        ]
        memories = {(memory := as_memory(each)).id: memory for each in [*first, *theirs, *last]}
        return [*memories.values()][:_MAX_RELATED]


def as_memory(found: Fact | StoredMessage) -> Memory:
    return found.public() if isinstance(found, Fact) else found.memory()


def _said_of(fact: Fact, source: StoredMessage) -> str:
    """The sentence that has most of the fact's words. What else was said is no part of it."""
    words = {*map(stem, content_words(fact.text))}
    counts = {
        each: len(words.intersection(map(stem, content_words(each))))
        for each in sentences_of(source.text)
    }
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else source.text


def _unseen(echo: Echo) -> StoredMessage:
    if echo.spoken:
        return revisions.hidden(echo.message)
    return echo.message.model_copy(update={"monologue": ""})


def _after_deletion(echo: Echo) -> StoredMessage:
    """It goes whole if nothing else is left of it, or if its voice or photo may hold the quote."""
    if echo.unquoted == echo.message.text:
        return _unseen(echo)
    if echo.message.media or not any(map(str.isalnum, echo.unquoted.replace(CUT, ""))):
        return revisions.tombstone(echo.message)
    return revisions.hidden(echo.message).model_copy(update={"text": echo.unquoted})
