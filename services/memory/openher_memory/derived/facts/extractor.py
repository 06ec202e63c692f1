"""Learns from the talk in the background, in batches, when the user has paused."""

import asyncio
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

import structlog

from openher_contracts.base import Being
from openher_contracts.messages import size
from openher_language.dates import local_date
from openher_memory.conversation.state import Conversation, StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.facts import extraction, foresight
from openher_memory.derived.facts.extraction import Extraction
from openher_memory.derived.facts.skimming import NAME_FACT, may_tell_something, skim
from openher_memory.derived.facts.state import Fact, Knowledge, saved, with_findings
from openher_memory.derived.facts.store import FactStore, is_all_at_hand
from openher_memory.derived.search.recall import Recall
from openher_memory.derived.search.terms import content_words
from openher_models.chat.types import ChatModel, ModelError, complete
from openher_runtime.clock import Clock
from openher_runtime.schedule import Schedule
from openher_runtime.store import Change, Store

PAUSE = timedelta(seconds=15)
_TURNS_A_CALL = 5  # which keeps the average under 2.3 calls a turn
_DAY = timedelta(days=1)  # with one call a day besides, news from someone who writes little is read
_TURNS_WITHOUT_A_PAUSE = 10
_IMPORTED_A_CALL, _FURTHEST_BACK = 20, 600
_BATCH, _BATCH_BYTES = 100, 9000
_KNOWN_BYTES, _LASTING_BYTES = 6000, 4000
_TRIES = 3  # of a single message, before it is passed over
_FIRST_REST, _LONGEST_REST = timedelta(minutes=5), timedelta(hours=6)
_ABOUT_THE_TEXT = ("model_refused", "model_overflow", "model_rejected", "model_incomplete")

log = structlog.get_logger()


class FactExtractor:
    """With no `model`, she only skims."""

    def __init__(
        self,
        store: Store,
        clock: Clock,
        transcript: Transcript,
        fact_store: FactStore,
        recall: Recall,
        model: ChatModel | None,
        seconds: float,
    ) -> None:
        self._clock, self._model = clock, model
        self._transcript, self._fact_store, self._recall = transcript, fact_store, recall
        self._seconds = seconds
        self.schedule = Schedule(store, clock, "study", seconds=self._seconds + 30)

    async def plan(self, being: Being, turn_number: int = 0) -> None:
        now = turn_number % _TURNS_WITHOUT_A_PAUSE == 0
        await self.schedule.set(being, self._clock() + PAUSE * (not now))

    async def on_due(self, being: Being) -> None:
        conversation, knowledge = await self._current(being)
        while knowledge and knowledge.skimmed < conversation.seq:
            await self._skim(being, conversation, knowledge)
            conversation, knowledge = await self._current(being)
        if knowledge and self._model and knowledge.read_through < conversation.seq:
            allowed = (
                conversation.replies // _TURNS_A_CALL + conversation.imported // _IMPORTED_A_CALL
            )
            allowed += min(knowledge.failures, _TRIES - 1)
            now = self._clock()
            daily = _next_daily_call(knowledge, now)
            if daily <= now or knowledge.calls < allowed or knowledge.resummarised is not None:
                await self._read(being, conversation, knowledge, self._model)
            else:
                await self._put_off(being, conversation, daily)

    async def _put_off(self, being: Being, conversation: Conversation, until: datetime) -> None:
        await self.schedule.set(being, until)
        if (
            await self._transcript.conversation(being)
        ).seq != conversation.seq:  # its alarm was replaced
            await self.schedule.set(being, self._clock() + PAUSE)

    async def _current(self, being: Being) -> tuple[Conversation, Knowledge | None]:
        conversation = await self._transcript.conversation(being)
        knowledge = await self._fact_store.by_key(being.key)
        if (
            knowledge.revision != conversation.revision
        ):  # something is being forgotten: come back after
            await self.schedule.set(being, self._clock() + PAUSE)
            return conversation, None
        if conversation.redo and conversation.redo.edit:  # its reply will wake us
            return conversation, None
        return conversation, knowledge

    async def _skim(self, being: Being, conversation: Conversation, start: Knowledge) -> None:
        after = max(start.skimmed, conversation.seq - _FURTHEST_BACK)
        messages = await self._transcript.after(being, max(after - 1, 0), _BATCH)
        kept = [each for each in messages if each.kept]
        findings = [f for m in kept if m.role == "user" and m.seq > after for f in skim(m)]
        today = local_date(self._clock(), conversation.timezone)

        def note(knowledge: Knowledge, facts: list[Fact]) -> Change[Knowledge]:
            if (knowledge.revision, knowledge.skimmed) != (start.revision, start.skimmed):
                return Change(knowledge)
            noted = with_findings(facts, findings, knowledge.facts)
            names = [
                f.seq for f in noted if f.current and f.skimmed and f.text.startswith(NAME_FACT)
            ]
            noted = [f.but(replaced_by=names[-1]) if f.seq in names[:-1] else f for f in noted]
            over = [
                fact.seq
                for fact in noted
                if fact.is_loop
                and (
                    foresight.is_stale(fact, today, conversation.timezone)
                    or foresight.is_answered(fact, kept, conversation.timezone)
                )
            ]
            return saved(knowledge.but(skimmed=messages[-1].seq), facts, _closing(noted, over))

        about = await self._like(being, conversation, start, [finding.text for finding in findings])
        await self._fact_store.update(being, note, about=about)

    async def _read(
        self, being: Being, conversation: Conversation, start: Knowledge, model: ChatModel
    ) -> None:
        """One call: notes on the next batch, or the next part of a summary that was taken back."""
        end = conversation.seq if start.resummarised is None else start.studied
        after = max(start.read_through, end - _FURTHEST_BACK)
        batch = _fitting(await self._transcript.after(being, after, min(_BATCH, end - after)))
        # Halved with each further failure, until the message at fault stands alone.
        batch = batch[: max(len(batch) >> max(start.failures - 1, 0), 1)]
        messages = [m for m in batch if conversation.is_in_view(m) and m.role != "notice"]
        telling = [m.text for m in messages if m.role == "user" and may_tell_something(m.text)]
        lesson, failure = Extraction([], [], "", 0), None
        about = await self._like(being, conversation, start, telling)
        if telling:
            known = _related(await self._fact_store.at_hand(being, start, about), messages, about)
            known = [f for f in known if await self._was_told(being, start, f, batch[-1].seq)]
            if (await self._transcript.conversation(being)).revision != conversation.revision:
                return await self.schedule.set(being, self._clock() + PAUSE)  # some may be deleted
            # Where the talk is too old to be read again, her facts stand in for its summary.
            summary = start.summary or (_digest(known) if after > start.read_through else "")
            try:
                async with asyncio.timeout(self._seconds):
                    answer = await complete(model, extraction.request(messages, known, summary))
                lesson = extraction.lesson_in(answer, messages)
                if lesson.rejected:
                    log.warning("claims with no basis left out", count=lesson.rejected)
            except Exception as error:
                failure = error
                log.warning("extraction failed", exc_info=error)

        def learn(knowledge: Knowledge, facts: list[Fact]) -> Change[Knowledge]:
            away = failure is not None and not _is_about_the_text(failure)
            if telling and not away and start.resummarised is None:
                knowledge = _charged(knowledge, self._clock())
            if (knowledge.revision, knowledge.read_through) != (start.revision, start.read_through):
                return Change(knowledge)
            if away:
                return Change(knowledge.but(outages=knowledge.outages + 1))
            if failure and (len(batch) > 1 or knowledge.failures + 1 < _TRIES):
                return Change(knowledge.but(failures=knowledge.failures + 1))
            return _learned(knowledge, facts, lesson, batch[-1].seq)

        about |= await self._like(
            being, conversation, start, [each.text for each in lesson.findings]
        )
        knowledge = await self._fact_store.update(being, learn, about=about)
        if knowledge.read_through < conversation.seq:
            await self.schedule.set(being, self._clock() + _rest(knowledge))

    async def _was_told(self, being: Being, knowledge: Knowledge, fact: Fact, by: int) -> bool:
        """A summary must take in no fact from past its end, or removing that would miss it."""
        if knowledge.resummarised is None and not fact.skimmed:
            return True
        if not fact.sources:
            return fact.since <= by
        source = await self._transcript.find(being, fact.sources[0])
        return source is None or source.seq <= by

    async def _like(
        self, being: Being, conversation: Conversation, knowledge: Knowledge, texts: Sequence[str]
    ) -> set[int]:
        """Facts, however old, that these texts may repeat or replace."""
        if not texts or is_all_at_hand(knowledge):
            return set()
        today = local_date(self._clock(), conversation.timezone)
        found = await self._recall.facts_like(being, conversation, texts, today)
        return {*range(1, knowledge.facts + 1)} if found is None else found


def _next_daily_call(knowledge: Knowledge, now: datetime) -> datetime:
    due = knowledge.next_daily_call or now
    return now if due > now + _DAY else due  # the clock was set back


def _charged(knowledge: Knowledge, now: datetime) -> Knowledge:
    if _next_daily_call(knowledge, now) <= now:
        return knowledge.but(next_daily_call=now + _DAY)
    return knowledge.but(calls=knowledge.calls + 1)


def _is_about_the_text(error: Exception) -> bool:
    """Whether the same messages may well fail again, as opposed to the model being away."""
    if isinstance(error, ModelError):
        return error.code in _ABOUT_THE_TEXT
    return not isinstance(error, TimeoutError)


def _rest(knowledge: Knowledge) -> timedelta:
    """Until the next call: no time after a success, and ever longer after failures."""
    tries = min(knowledge.failures + knowledge.outages, 10)
    return min(_FIRST_REST * 2.0 ** (tries - 1), _LONGEST_REST) if tries else timedelta(0)


def _digest(facts: Sequence[Fact]) -> str:
    return " ".join(fact.text for fact in _within(_LASTING_BYTES, facts))


def _learned(
    knowledge: Knowledge, facts: list[Fact], lesson: Extraction, through: int
) -> Change[Knowledge]:
    """What the model made of a message takes the place of what was skimmed from it.

    Talk that is read a second time gives only the summary, so that no forgotten fact comes back.
    """
    knowledge = knowledge.but(
        failures=0,
        outages=0,
        summary=lesson.summary or knowledge.summary,
        last_summary=(knowledge.summary, knowledge.read_through),
    )
    if knowledge.resummarised is not None:
        return Change(knowledge.but(resummarised=through if through < knowledge.studied else None))
    read = {(finding.sources[0], finding.kind) for finding in lesson.findings}
    outdone = [f for f in facts if f.skimmed and (f.sources[0], f.kind) in read]
    kept = [fact for fact in facts if fact not in outdone]
    learned = with_findings(kept, lesson.findings, knowledge.facts)
    answered = {fact.sources[0] for fact in outdone if fact.closed}
    over = [*lesson.closed, *(f.seq for f in learned if f.sources and f.sources[0] in answered)]
    after = [*_closing(learned, over), *(fact.forgotten() for fact in outdone)]
    return saved(knowledge.but(studied=through), facts, after)


def _closing(facts: Sequence[Fact], seqs: Sequence[int]) -> list[Fact]:
    return [f.but(closed=True) if f.seq in seqs and f.kind == "plan" else f for f in facts]


def _fitting(messages: list[StoredMessage]) -> list[StoredMessage]:
    room = _BATCH_BYTES
    for count, message in enumerate(messages):
        if (room := room - size(extraction.excerpt(message)) - 50) < 0:
            return messages[:count]
    return messages


def _related(
    facts: Sequence[Fact], messages: Sequence[StoredMessage], alike: set[int]
) -> list[Fact]:
    """The known facts that these messages are most likely to repeat, replace or close."""
    words = {word for message in messages for word in content_words(message.text)}
    ids = {message.id for message in messages}

    def priority(fact: Fact) -> tuple[bool, int, int]:
        return fact.seq in alike, len(words.intersection(content_words(fact.text))), fact.seq

    candidates = (f for f in facts if f.current and not (f.skimmed and f.sources[0] in ids))
    ranked = sorted(candidates, key=priority, reverse=True)
    # Who they are can change in words that share nothing with the fact.
    lasting = _within(_LASTING_BYTES, (f for f in ranked if f.kind == "identity" or f.is_loop))
    return _within(_KNOWN_BYTES, {fact.seq: fact for fact in [*lasting, *ranked]}.values())


def _within(room: int, facts: Iterable[Fact]) -> list[Fact]:
    return [fact for fact in facts if (room := room - size(fact.text) - 40) > 0]
