"""Learns facts from a conversation in the background, once the user has paused.

New messages are first skimmed, which costs no call. Then a model reads them in batches, as often
as `pacing` allows. A result is saved only if nothing was removed while it was being worked out.
"""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

import structlog

from openher_contracts.base import Being
from openher_language.dates import local_date
from openher_memory.conversation.state import Conversation, StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.facts import (
    learning,
    note_prompt,
    note_taker,
    pacing,
    selection,
)
from openher_memory.derived.facts.extraction import Extraction
from openher_memory.derived.facts.fact import Fact, Finding
from openher_memory.derived.facts.note_taker import Call, give_way_to_removal
from openher_memory.derived.facts.skimming import may_tell_something, skim, statements
from openher_memory.derived.facts.state import Knowledge
from openher_memory.derived.facts.store import FactStore, has_older_facts
from openher_memory.derived.facts.tidier import Tidier
from openher_memory.derived.search.recall import Recall
from openher_models.chat.chain import ModelChain
from openher_models.chat.precedence import GaveWay
from openher_models.reflex import Reflex
from openher_runtime.clock import Clock
from openher_runtime.personas import PersonaCatalog
from openher_runtime.schedule import Schedule
from openher_runtime.store import Change, Store

PAUSE = timedelta(seconds=15)  # of the user's, after which extraction starts

_MAX_TURNS_WITHOUT_A_PAUSE = 10
# How many of the newest messages are read, at most: of an import or for a summary; of their talk.
_MAX_BACKLOG = 600
_MAX_LIVED_BACKLOG = 3000
_MAX_BATCH = 100
_FACTS_ALL_SHOWN = 15  # about as many as the note-taker has room for in any case
_CLAIM_MARGIN_SECONDS = 30  # for the work around a call

log = structlog.get_logger()


class FactExtractor:
    """With no model it only skims, and the user's own statements stand in for facts.

    `call_timeout` is in seconds.
    """

    def __init__(
        self,
        store: Store,
        clock: Clock,
        transcript: Transcript,
        fact_store: FactStore,
        recall: Recall,
        personas: PersonaCatalog,
        reflex: Reflex,
        models: ModelChain,
        call_timeout: float,
    ) -> None:
        self._clock = clock
        self._transcript = transcript
        self._fact_store = fact_store
        self._recall = recall
        self._personas = personas
        self._reflex = reflex
        self._tidier = Tidier(transcript, fact_store, models, call_timeout)
        self._models = models
        self._call_timeout = call_timeout
        self.schedule = Schedule(
            store, clock, "study", seconds=call_timeout + _CLAIM_MARGIN_SECONDS
        )

    async def schedule_run(self, being: Being, turn_number: int = 0) -> None:
        """Schedule extraction for after a pause; or at once, after an import or many turns."""
        if turn_number % _MAX_TURNS_WITHOUT_A_PAUSE == 0:
            await self.schedule.set(being, self._clock())
        else:
            await self._run_after_a_pause(being)

    async def on_due(self, being: Being) -> None:
        try:
            await self._run(being)
        except GaveWay:
            await self._run_after_a_pause(being)

    async def _run(self, being: Being) -> None:
        """Skim all that is new, and make at most one call to the model."""
        skimmed = await self._skim_all(being)
        if skimmed is None:
            return
        conversation, knowledge = skimmed
        if _needs_tidying(knowledge):
            await self._tidier.tidy(being, knowledge)
            await self.schedule.set(being, self._clock())
            return
        if not self._models or knowledge.read_through >= conversation.seq:
            return
        unread = await self._unread(being, conversation, knowledge)
        is_full = selection.fill_a_call(unread)
        is_only_hers = len(unread) < _MAX_BATCH and all(each.role != "user" for each in unread)
        if is_only_hers and not (is_full or knowledge.is_resummarising):
            return  # what she writes first stays in view, and is read along with their answer
        now = self._clock()
        if is_full or pacing.may_call(conversation, knowledge, now):
            await self._extract_batch(being, conversation, knowledge, unread)
        else:
            await self._postpone(being, conversation, pacing.next_free_call(knowledge, now))

    async def _run_after_a_pause(self, being: Being) -> None:
        await self.schedule.set(being, self._clock() + PAUSE)

    async def _postpone(self, being: Being, conversation: Conversation, until: datetime) -> None:
        await self.schedule.set(being, until)
        latest = await self._transcript.conversation(being)
        if latest.seq != conversation.seq:  # that may have overwritten the time set by a new turn
            await self._run_after_a_pause(being)

    async def _skim_all(self, being: Being) -> tuple[Conversation, Knowledge] | None:
        """Skim to the end, and return both documents. `None` during a removal or an edit."""
        while True:
            conversation = await self._transcript.conversation(being)
            knowledge = await self._fact_store.by_key(being.key)
            if knowledge.revision != conversation.revision:  # a removal is under way
                await self._run_after_a_pause(being)
                return None
            if conversation.redo and conversation.redo.edit:  # its reply will schedule a run
                return None
            if knowledge.skimmed < conversation.seq:
                knowledge = await self._skim_batch(being, conversation, knowledge)
            if (
                knowledge.revision == conversation.revision
                and knowledge.skimmed >= conversation.seq
            ):
                return conversation, knowledge

    async def _skim_batch(
        self, being: Being, conversation: Conversation, start: Knowledge
    ) -> Knowledge:
        after = await self._start_of_backlog(being, start.skimmed, conversation.seq)
        # With one message before them, which may be her question about an open loop.
        messages = await self._transcript.after(being, max(after - 1, 0), _MAX_BATCH)
        theirs = [
            each for each in messages if each.kept and each.role == "user" and each.seq > after
        ]
        findings = [finding for message in theirs for finding in skim(message)]
        if not self._models:
            findings += await self._statements(theirs)
        timezone = conversation.timezone
        today = local_date(self._clock(), timezone)

        def decide(knowledge: Knowledge, facts: list[Fact]) -> Change[Knowledge]:
            if knowledge.revision != start.revision or knowledge.skimmed != start.skimmed:
                return Change(knowledge)
            return learning.after_skimming(
                knowledge, facts, findings, messages, today=today, timezone=timezone
            )

        texts = [finding.text for finding in findings]
        similar = await self._similar_facts(being, conversation, start, texts)
        return await self._fact_store.update(being, decide, about=similar)

    async def _statements(self, messages: Sequence[StoredMessage]) -> list[Finding]:
        theirs = [each for each in messages if each.role == "user"]
        return await asyncio.to_thread(
            lambda: [finding for each in theirs for finding in statements(each, self._reflex)]
        )

    async def _unread(
        self, being: Being, conversation: Conversation, knowledge: Knowledge
    ) -> list[StoredMessage]:
        """The next messages for the model: new ones, or a summary's old ones."""
        if knowledge.is_resummarising:
            end = knowledge.studied
            after = max(knowledge.read_through, end - _MAX_BACKLOG)
        else:
            end = conversation.seq
            after = await self._start_of_backlog(being, knowledge.studied, end)
        return await self._transcript.after(being, after, min(_MAX_BATCH, end - after))

    async def _start_of_backlog(self, being: Being, read_through: int, end: int) -> int:
        """The seq after which to read on. What is too far behind is left to recall."""
        if end - read_through <= _MAX_BACKLOG:
            return read_through
        [following] = await self._transcript.after(being, read_through, 1)
        after = end - (_MAX_BACKLOG if following.imported else _MAX_LIVED_BACKLOG)
        if after > read_through:
            log.warning("old messages are not read for notes", count=after - read_through)
        return max(after, read_through)

    async def _extract_batch(
        self,
        being: Being,
        conversation: Conversation,
        start: Knowledge,
        unread: list[StoredMessage],
    ) -> None:
        batch = selection.next_batch(unread, failures=start.failures)
        messages = [
            each for each in batch if conversation.is_in_view(each) and each.role != "notice"
        ]
        telling = [
            each.text for each in messages if each.role == "user" and may_tell_something(each.text)
        ]
        similar = await self._similar_facts(being, conversation, start, telling, to_rank=True)

        call = Call("skipped")
        if any(may_tell_something(each.text) for each in messages):
            known = await self._known_facts(being, start, messages, similar, through=batch[-1].seq)
            check = partial(give_way_to_removal, self._transcript, being, conversation.revision)
            await check()
            summary = start.summary
            if not summary and batch[0].seq - 1 > start.read_through:
                summary = selection.as_summary(known)
            request = note_prompt.request(await self._her_name(being), messages, known, summary)
            call = await note_taker.ask(
                self._models, request, messages, seconds=self._call_timeout, before_another=check
            )
        if call.outcome == "answered" and not call.extracted.is_whole and not _may_go_on(start):
            call = Call("failed")
        if call.outcome == "failed" and _is_last_try(start, batch):
            log.warning("a message is passed over")
            if not call.is_refused:  # or else its words would have every prompt refused
                call = Call("failed", Extraction(await self._statements(messages)))

        texts = [finding.text for finding in call.extracted.findings]
        similar |= await self._similar_facts(being, conversation, start, texts)
        similar.update(
            seq
            for each in call.extracted.findings
            for seq in each.replaces
            if 0 < seq <= start.facts
        )
        knowledge = await self._save(being, start, batch, call, similar, conversation)
        if knowledge.read_through < conversation.seq or _needs_tidying(knowledge):
            await self.schedule.set(being, self._clock() + pacing.backoff(knowledge))
        self._recall.update_index(being)  # so that no turn waits for the new facts

    async def _her_name(self, being: Being) -> str:
        persona = (await self._personas.all(being.user)).get(being.persona)
        return persona.name if persona else being.persona

    async def _save(
        self,
        being: Being,
        start: Knowledge,
        batch: Sequence[StoredMessage],
        call: Call,
        similar: set[int],
        conversation: Conversation,
    ) -> Knowledge:
        """Count the call, and keep what came of it unless the knowledge has moved on since."""

        def decide(knowledge: Knowledge, facts: list[Fact]) -> Change[Knowledge]:
            if call.outcome in ("answered", "failed") and not start.is_resummarising:
                now = self._clock()
                knowledge = pacing.with_call_counted(knowledge, now, conversation.timezone)
                if batch[-1].seq >= conversation.seq:
                    knowledge = pacing.without_savings(knowledge, conversation)
            if knowledge.revision != start.revision or knowledge.read_through != start.read_through:
                return Change(knowledge)
            if call.outcome == "outage":
                return Change(knowledge.but(outages=knowledge.outages + 1))
            if call.outcome == "failed" and not _is_last_try(start, batch):
                return Change(knowledge.but(failures=knowledge.failures + 1))
            if not call.extracted.is_whole:  # the same batch is read again, with these as known
                knowledge = knowledge.but(rounds=knowledge.rounds + 1, outages=0)
                return learning.with_extracted(knowledge, facts, call.extracted)
            return learning.after_extraction(
                knowledge, facts, call.extracted, through=batch[-1].seq
            )

        return await self._fact_store.update(being, decide, about=similar)

    async def _known_facts(
        self,
        being: Being,
        knowledge: Knowledge,
        messages: Sequence[StoredMessage],
        similar: set[int],
        *,
        through: int,
    ) -> list[Fact]:
        """The facts to show the model beside the messages, which end at seq `through`.

        None is from a later message: the summary would take it in, and a removal would miss that.
        """
        facts = await self._fact_store.working_set(being, knowledge, similar)
        known = []
        for fact in selection.related_facts(facts, messages, similar):
            may_be_later = fact.skimmed or knowledge.is_resummarising
            if not may_be_later or await self._first_told(being, fact) <= through:
                known.append(fact)
        return known

    async def _first_told(self, being: Being, fact: Fact) -> int:
        """The seq at which the fact first came up, or 0 if its message is not in the transcript."""
        if not fact.sources:
            return fact.since
        source = await self._transcript.find(being, fact.sources[0])
        return source.seq if source else 0

    async def _similar_facts(
        self,
        being: Being,
        conversation: Conversation,
        knowledge: Knowledge,
        texts: Sequence[str],
        *,
        to_rank: bool = False,
    ) -> set[int]:
        """The seqs of facts, however old, that these texts may repeat or replace.

        The newest facts are read anyway, so they are searched only `to_rank` them for a prompt.
        """
        is_needed = knowledge.facts > _FACTS_ALL_SHOWN if to_rank else has_older_facts(knowledge)
        if not texts or not is_needed:
            return set()
        similar = await self._recall.similar_facts(being, conversation, texts)
        if similar is None:  # with no index to ask, it could be any of them
            return set(range(1, knowledge.facts + 1))
        return similar


def _needs_tidying(knowledge: Knowledge) -> bool:
    return knowledge.view.needs_merging or knowledge.view.has_room_to_fill


def _may_go_on(knowledge: Knowledge) -> bool:
    """Whether a batch may be read once more for the facts that an answer had no room for."""
    return not knowledge.is_resummarising and knowledge.rounds < pacing.MAX_ROUNDS


def _is_last_try(knowledge: Knowledge, batch: Sequence[StoredMessage]) -> bool:
    return len(batch) <= 1 and knowledge.failures + 1 >= pacing.MAX_TRIES
