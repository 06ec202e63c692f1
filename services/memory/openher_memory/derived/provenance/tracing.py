"""Works out which messages a removal takes, and which it only offers to the user."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from openher_contracts.base import Being
from openher_contracts.memories import Memory
from openher_language.sentences import sentences_of
from openher_memory.conversation import notices, reminders, revisions
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation, StoredMessage, StoredReminder
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.finder import FactFinder
from openher_memory.derived.provenance.echoes import CUT, Echo, EchoFinder, Removed
from openher_memory.derived.provenance.reminders import is_from_fact, is_from_messages
from openher_memory.derived.search.recall import Recall
from openher_memory.derived.search.terms import content_words, plain_words, stem, telling_words
from openher_models.encoder import Encoder

_MAX_RELATED = 50
_BATCH = 500


class Removal(NamedTuple):
    """What a removal takes."""

    changed: list[StoredMessage]  # as they are to be stored
    facts: list[str]  # the ids of those that go, beside any learned from a deleted message
    related: list[Memory]  # left alone, though they may hold the same thing
    since: int  # the seq from which she could have known it
    reworded: bool = False  # some that the user can see have lost a sentence
    takes: Callable[[StoredReminder], bool] = lambda _: False

    def redact(self, conversation: Conversation) -> Outcome:
        deleted = {each.id for each in self.changed if each.deleted}
        conversation = reminders.after_removal(conversation, self.takes, deleted)
        return revisions.redact(
            conversation, self.changed, facts=self.facts, since=self.since, reworded=self.reworded
        )


@dataclass(frozen=True, slots=True)
class Provenance:
    transcript: Transcript
    fact_finder: FactFinder
    recall: Recall
    encoder: Encoder | None

    async def of_deleting(
        self, being: Being, messages: Sequence[StoredMessage], *, list_related: bool
    ) -> Removal:
        """Work out a deletion: the messages go with their notices, and her quotes are cut."""
        since = min(each.seq for each in messages)
        text = "\n".join(each.text for each in messages if each.role != "notice")
        finder = await self._trace(being, Removed(text, messages, since))
        facts = await self.fact_finder.near(being, words=finder.removed_text.words, message_ids=[])
        borrowers = await self._borrowers(being, finder, facts)
        echoes = await self._echoes(being, finder, borrowers.values())
        hers = [_after_deletion(echo) for echo in echoes]
        reworded = any(
            new.text and new.text != echo.message.text
            for new, echo in zip(hers, echoes, strict=True)
        )
        deleted = list(messages)
        for message in messages:
            deleted += await self.transcript.notices_of(being, message.id, notices.ABOUT_A_MESSAGE)
        related = []
        if list_related:
            ids = {each.id for each in messages}
            later = [each for each in hers if each.hidden and ids.isdisjoint(each.reply_to)]
            related = await self._related(being, finder, list(borrowers.values()), last=later)
        return Removal(
            changed=[revisions.tombstone(each) for each in deleted] + hers,
            facts=list(borrowers),
            related=related,
            since=since,
            reworded=reworded,
            takes=partial(is_from_messages, finder),
        )

    async def of_forgetting(
        self, being: Being, memory: Fact | StoredMessage, instead: str = ""
    ) -> Removal:
        """Work out a forgetting: its messages are hidden, or she would only learn it again.

        `instead` is the text of a correction, which keeps the fact that it rewords.
        """
        removed = await self._removed_with(being, memory, instead)
        finder = await self._trace(being, removed)
        source_ids = {each.id for each in removed.sources}
        near = await self.fact_finder.near(
            being, words=finder.removed_text.words, message_ids=[*source_ids]
        )
        others = [each for each in near if each.id != memory.id]
        borrowers = await self._borrowers(being, finder, others)
        echoes = await self._echoes(being, finder, borrowers.values())
        siblings = [each for each in others if not source_ids.isdisjoint(each.sources)]
        takes = partial(is_from_messages, finder)
        if isinstance(memory, Fact):  # another fact from its message stays, unless it only quotes
            takes = partial(is_from_fact, finder, memory.text)
            doomed = [each for each in siblings if each.skimmed and each.text in removed.text]
            if not instead:
                doomed.append(memory)
        else:
            doomed = siblings
        alike = [
            each
            for each in siblings
            if each not in doomed and finder.removed_text.stems_in(each.text)
        ]
        hidden = [revisions.hidden(each) for each in removed.sources]
        return Removal(
            changed=hidden + [_out_of_her_sight(echo) for echo in echoes],
            facts=[each.id for each in doomed] + list(borrowers),
            related=await self._related(being, finder, [*alike, *borrowers.values()]),
            since=removed.since,
            takes=takes,
        )

    async def _removed_with(
        self, being: Being, memory: Fact | StoredMessage, instead: str
    ) -> Removed:
        """Return the text that goes with a memory, and the messages that said it."""
        if isinstance(memory, StoredMessage):
            return Removed(memory.text, [memory], memory.seq, instead)
        sources = await self._sources(being, memory)
        sentences = dict.fromkeys(_sentence_behind(memory, each) for each in sources)
        since = min((each.seq for each in sources), default=memory.since)
        return Removed("\n".join([memory.text, *sentences]), sources, since, instead)

    async def _sources(self, being: Being, fact: Fact) -> list[StoredMessage]:
        """The messages that it was learned from, and any that say the very same words."""
        found = [await self.transcript.find(being, id) for id in fact.sources]
        sources = {each.id: each for each in found if each and not each.deleted}
        for text in {each.text for each in sources.values()}:
            words = plain_words(text)
            if holding := await self.recall.messages_with(being, telling_words(text)):
                with_every_word = reduce(np.intersect1d, holding).tolist()
                for each in await self.transcript.at(being, with_every_word):
                    if each.role == "user" and each.kept and plain_words(each.text) == words:
                        sources[each.id] = each
        return [*sources.values()]

    async def _trace(self, being: Being, removed: Removed) -> EchoFinder:
        """Return a finder that has followed the removed text through all later messages."""
        finder = await asyncio.to_thread(EchoFinder, removed, self.encoder)
        words = finder.removed_text.words
        holding = await self.recall.messages_with(being, words, through=removed.since)
        earlier = {word: seqs.tolist() for word, seqs in zip(words, holding, strict=True)}
        await asyncio.to_thread(finder.note_earlier, earlier)
        seq = removed.since
        while batch := await self.transcript.after(being, seq, _BATCH):
            await asyncio.to_thread(finder.read, batch)
            seq = batch[-1].seq
        return finder

    async def _borrowers(
        self, being: Being, finder: EchoFinder, facts: Sequence[Fact]
    ) -> dict[str, StoredMessage]:
        """Find facts from later messages that took in the removed text: by id, that message."""
        suspects = await asyncio.to_thread(
            lambda: [
                each for each in facts if each.sources and finder.is_borrowed_by(each.text, "")
            ]
        )
        found = {}
        for fact in suspects:
            is_episode = fact.kind == "episode"  # which is from all of its messages together
            source = await self.transcript.find(being, fact.sources[-1 if is_episode else 0])
            if source is None or source.seq <= finder.since:
                continue
            if finder.is_borrowed_by(fact.text, source.text if source.role == "user" else ""):
                found[fact.id] = source
        return found

    async def _echoes(
        self, being: Being, finder: EchoFinder, on_the_subject: Iterable[StoredMessage]
    ) -> list[Echo]:
        """Return the finder's echoes, with her replies to messages about the removed text."""
        echoes = {echo.message.id: echo for echo in finder.echoes}
        for message in on_the_subject:
            is_answered = message.role == "user" and not message.imported
            reply = await self.transcript.reply_to(being, message) if is_answered else None
            if reply and reply.kept:
                unquoted = echoes[reply.id].unquoted if reply.id in echoes else reply.text
                echoes[reply.id] = Echo(reply, spoken=True, unquoted=unquoted)
        return [*echoes.values()]

    async def _related(
        self,
        being: Being,
        finder: EchoFinder,
        first: Sequence[Fact | StoredMessage],
        last: Sequence[StoredMessage] = (),
    ) -> list[Memory]:
        """List the user's messages that may hold the same thing, between `first` and `last`."""
        likeliest = (await asyncio.to_thread(finder.related))[:_BATCH]
        found = await self.transcript.at(being, likeliest)
        theirs = [each for each in found if each.role == "user" and each.kept]
        memories = [as_memory(each) for each in [*first, *theirs, *last]]
        distinct = {memory.id: memory for memory in memories}
        return list(distinct.values())[:_MAX_RELATED]


def as_memory(found: Fact | StoredMessage) -> Memory:
    return found.public() if isinstance(found, Fact) else found.memory()


def _sentence_behind(fact: Fact, source: StoredMessage) -> str:
    """The sentence that has most of the fact's words. What else was said is no part of it."""
    words = {*map(stem, content_words(fact.text))}
    counts = {
        each: len(words.intersection(map(stem, content_words(each))))
        for each in sentences_of(source.text)
    }
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else source.text


def _out_of_her_sight(echo: Echo) -> StoredMessage:
    """Hide her message, or drop its monologue if the echo is only there."""
    if echo.spoken:
        return revisions.hidden(echo.message)
    return echo.message.but(monologue="")


def _after_deletion(echo: Echo) -> StoredMessage:
    """Cut the quote from her message. It all goes if nothing is left, or its file may quote."""
    if echo.unquoted == echo.message.text:
        return _out_of_her_sight(echo)
    if echo.message.media or not any(map(str.isalnum, echo.unquoted.replace(CUT, ""))):
        return revisions.tombstone(echo.message)
    return revisions.hidden(echo.message).but(text=echo.unquoted)
