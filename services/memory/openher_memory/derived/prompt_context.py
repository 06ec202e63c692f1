"""Gathers what a prompt needs, within a budget that is the same however long the conversation."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

import structlog

from openher_contracts.base import Being
from openher_contracts.bus.prompt_context import (
    Notebook,
    PromptContext,
    PromptMessage,
    SessionContext,
    Subject,
    history_after,
)
from openher_contracts.bus.queries import Background
from openher_contracts.messages import clip, size
from openher_contracts.profile import Profile
from openher_contracts.reminders import Reminder
from openher_language.dates import local_date, without_times
from openher_language.sentences import is_question
from openher_memory.conversation.state import Conversation, OpenTurn, StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived import budget, recollection
from openher_memory.derived.everos.outbox import Outbox
from openher_memory.derived.everos.sync import EverOSSync
from openher_memory.derived.facts import foresight
from openher_memory.derived.facts.dropping import Dropped
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.finder import FactFinder
from openher_memory.derived.facts.state import Knowledge
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.facts.unlearning import after_removal
from openher_memory.derived.search.ranking import FactsWanted
from openher_memory.derived.search.recall import Recall, Recalled
from openher_memory.derived.search.terms import content_words
from openher_memory.derived.subjects import Subjects

_PHOTOS = 3
_SEARCH_LIMIT = 12
_FACTS_BESIDE_ALL = 3  # past ones and old episodes, while every current fact is in view
_FACTS_WHEN_CROWDED = 20
_EPISODES_BYTES = 1200
_SEARCH_TEXT_BYTES = 500
_BACKGROUND_MESSAGES = 4
_BACKGROUND_BYTES = {"user": 300, "being": 160}  # of each message
_REMINDERS = 8
_REMINDER_BYTES = 90
_RECENT = timedelta(minutes=30)
_LATE = timedelta(minutes=5)
_DAY_BEGINS = timedelta(hours=5)

log = structlog.get_logger()


class OpenLoops(NamedTuple):
    facts: list[Fact]
    pending: float  # how pressing they are, from 0 to 1


class _Talk(NamedTuple):
    """The messages of a turn."""

    window: list[StoredMessage]  # the newest that a prompt may show
    earlier: list[StoredMessage]  # those of them that are neither notices nor waiting
    to_answer: list[StoredMessage]
    unanswered: tuple[PromptMessage, ...]  # the same, as they fit
    history: tuple[PromptMessage, ...]  # as much of `earlier` as fits


class ContextBuilder:
    def __init__(
        self,
        transcript: Transcript,
        fact_store: FactStore,
        fact_finder: FactFinder,
        recall: Recall,
        everos: EverOSSync,
        *,
        is_small: Callable[[], bool],
    ) -> None:
        """For a model that `is_small`, what is in its prompt is searched too: it overlooks that."""
        self._transcript = transcript
        self._fact_store = fact_store
        self._fact_finder = fact_finder
        self._recall = recall
        self._everos = everos
        self._is_small = is_small

    async def for_turn(
        self, being: Being, conversation: Conversation, opened: OpenTurn, profile: Profile
    ) -> tuple[PromptContext, float]:
        """Return the context of her reply, and how pressing her open loops are."""
        conversation = conversation.but(timezone=profile.timezone or conversation.timezone)
        now = opened.turn.opened_at
        stored = await self._fact_store.by_key(being.key)
        knowledge, outbox = await self._knowledge(being, conversation, stored)
        notebook = knowledge.view.notebook().but(name=profile.name or "", about=profile.about or "")
        session = _session_context(conversation, knowledge, outbox)
        if conversation.history_start:  # the model keeps refusing, and a note may be the cause
            notebook = Notebook(name=notebook.name, wishes=notebook.wishes)
            session = session.but(user_profile="", episode_summary="")
        in_view = size(notebook.about + session.episode_summary + session.user_profile)
        talk = await self._talk(being, conversation, opened, knowledge.view.bytes() + in_view)

        loops = _open_loops(knowledge, talk.window, now, conversation.timezone)
        dropped = Dropped(knowledge.dropped, " ".join(each.text for each in talk.unanswered))
        choices = Subjects(conversation, talk.earlier, loops.facts, knowledge, dropped, now)
        subjects = self._subjects(choices, opened)
        due = [each.public() for each in conversation.reminders if each.id in opened.reminding]
        pending = [
            each for each in conversation.pending_reminders if each.id not in opened.reminding
        ]

        days = opened.reading.days
        is_about_the_past = days is not None and days[1] < local_date(now, conversation.timezone)
        text = _search_text(talk.unanswered, [] if is_about_the_past else talk.earlier)
        found = await self._search(being, conversation, stored, talk, text, days)
        self._everos.start_search(being, text)
        is_asked = days is not None or any(is_question(each.text) for each in talk.unanswered)
        facts, memories, pointers = _recollected(
            found, conversation, talk, text, dropped, is_asked=is_asked
        )

        context = PromptContext(
            history=talk.history,
            unanswered=talk.unanswered,
            notebook=notebook,
            facts=(*facts, *outbox.found),
            memories=memories,
            pointers=pointers,
            silent_days=None if _has_any_of(days, found, talk, conversation.timezone) else days,
            subjects=subjects,
            pending_reminders=[
                Reminder(id=each.id, text=clip(each.text, _REMINDER_BYTES), at=each.at)
                for each in pending[:_REMINDERS]
            ],
            later_reminders=len(pending[_REMINDERS:]),
            due_reminders=due,
            may_write_first=profile.may_write_first,
            photos=[each.id for each in talk.to_answer if each.modality == "photo"][-_PHOTOS:],
            in_crisis=_is_in_crisis(talk, now),
            is_late=not conversation.redo
            and any(now - each.at > _LATE for each in talk.to_answer[-1:]),
            cues=opened.reading.cues,
            session=session,
            timezone=conversation.timezone,
        )
        return context, loops.pending

    async def owes_a_word(self, being: Being, conversation: Conversation, now: datetime) -> bool:
        """Whether they have a plan today, and she has had no chance to speak of it."""
        timezone = conversation.timezone
        heard_at = conversation.heard_at
        if heard_at and local_date(heard_at - _DAY_BEGINS, timezone) == local_date(now, timezone):
            return False
        knowledge = await self._fact_store.by_key(being.key)
        dropped = Dropped(knowledge.dropped, "")
        return bool(
            Subjects(conversation, (), knowledge.loops, knowledge, dropped, now).for_a_plan()
        )

    async def for_critic(
        self, being: Being, conversation: Conversation, message_id: str
    ) -> Background:
        """Return what led up to a message."""
        after = max(conversation.seq - _BACKGROUND_MESSAGES, conversation.history_start)
        latest = await self._transcript.latest(being, conversation, after)
        recent = [
            budget.clipped(each, _BACKGROUND_BYTES[each.role])
            for each in takewhile(lambda each: each.id != message_id, latest)
            if conversation.is_in_view(each) and not each.notice
        ]
        knowledge = await self._fact_store.by_key(being.key)
        outbox = await self._everos.outbox(being)
        session = _session_context(conversation, knowledge, outbox)
        who = " ".join(filter(None, [knowledge.profile, outbox.profile]))
        return Background(recent=recent, session=session.but(user_profile=who), is_whole=True)

    async def open_loops(
        self, being: Being, conversation: Conversation, now: datetime
    ) -> OpenLoops:
        """Return her open loops as a turn would find them."""
        knowledge = await self._fact_store.by_key(being.key)
        if not knowledge.loops:
            return OpenLoops([], pending=0.0)
        window = await self._window(being, conversation)
        return _open_loops(knowledge, window, now, conversation.timezone)

    async def _talk(
        self, being: Being, conversation: Conversation, opened: OpenTurn, notes_bytes: int
    ) -> _Talk:
        window = await self._window(being, conversation)
        waiting = {each.seq for each in conversation.waiting}
        earlier = [each for each in window if each.seq not in waiting and not each.notice]
        to_answer = await self._with_ids(being, opened.turn.reply_to, window)
        unanswered = budget.unanswered(to_answer)
        history = budget.history(earlier, unanswered, notes_bytes)
        return _Talk(window, earlier, to_answer, unanswered, history)

    def _subjects(self, choices: Subjects, opened: OpenTurn) -> list[Subject]:
        if opened.reminding:
            return []
        if opened.outreach is None:
            return choices.for_a_reply()
        if opened.outreach.for_a_plan:
            return choices.for_a_plan()
        return choices.for_an_outreach(has_notes=not self._is_small())

    async def _window(self, being: Being, conversation: Conversation) -> list[StoredMessage]:
        """Return the newest messages that a prompt may show."""
        start = history_after(conversation.seq - len(conversation.waiting))
        return [
            each
            for each in await self._transcript.latest(being, conversation, start)
            if conversation.is_in_view(each) and each.seq > conversation.history_start
        ]

    async def _with_ids(
        self, being: Being, ids: Sequence[str], window: Sequence[StoredMessage]
    ) -> list[StoredMessage]:
        """Return those messages, going to the store only for any that are outside the window."""
        by_id = {each.id: each for each in window}
        found = [by_id.get(id) or await self._transcript.find(being, id) for id in ids]
        return [each for each in found if each]

    async def _knowledge(
        self, being: Being, conversation: Conversation, knowledge: Knowledge
    ) -> tuple[Knowledge, Outbox]:
        """Return what she and EverOS know: during a redo, without what the old messages said."""
        redo = conversation.redo
        if redo is None:
            return knowledge, await self._everos.outbox(being)
        deleted = _being_redone(conversation)
        touched = await self._fact_finder.touched_by(being, knowledge, deleted=deleted)
        facts = await self._fact_store.working_set(being, knowledge, touched)
        left = after_removal(knowledge, facts, from_seq=redo.from_seq, deleted=deleted)
        return left.document, Outbox() if redo.original else await self._everos.outbox(being)

    async def _search(
        self,
        being: Being,
        conversation: Conversation,
        knowledge: Knowledge,
        talk: _Talk,
        text: str,
        days: tuple[date, date] | None,
    ) -> Recalled:
        if not text or conversation.refusals:  # after one, a memory may have been the cause
            return Recalled([], [])
        through = conversation.seq - len(conversation.waiting)
        if talk.history and not self._is_small():  # what is in the prompt needs no searching
            is_whole = talk.window[0].seq == 1 and len(talk.history) == len(talk.earlier)
            before_history = 0 if is_whole else talk.history[0].seq - 1
            _, backfill_through = conversation.backfill
            through = max(before_history, backfill_through)
        try:
            return await self._recall.search(
                being,
                conversation,
                text,
                days,
                through=through,
                limit=_SEARCH_LIMIT,
                knowledge=knowledge,
                facts_wanted=self._facts_wanted(knowledge),
            )
        except Exception as error:
            log.warning("recall failed", exc_info=error)
            return Recalled([], [])

    def _facts_wanted(self, knowledge: Knowledge) -> FactsWanted:
        view = knowledge.view
        if self._is_small():
            return FactsWanted(_FACTS_BESIDE_ALL, however_far=True)
        limit = _FACTS_WHEN_CROWDED if view.is_crowded else _FACTS_BESIDE_ALL
        return FactsWanted(limit, but=view.shown(), however_far=True)


def _recollected(
    found: Recalled,
    conversation: Conversation,
    talk: _Talk,
    text: str,
    dropped: Dropped,
    *,
    is_asked: bool,
) -> tuple[list[str], list[PromptMessage], list[PromptMessage]]:
    """The facts, the messages that the history does not show, and those that it does."""
    redone = set(_being_redone(conversation))
    facts = [
        fact
        for fact in found.facts
        if recollection.is_worth_recalling(fact, is_near=fact.seq in found.near)
        and redone.isdisjoint(fact.sources)
        and not dropped.touches(fact.text, fact.sources)
    ]
    relevant = [
        message
        for message, direct in found.messages
        if direct and conversation.is_in_view(message) and not conversation.awaits(message.id)
        if not dropped.touches(message.text, (message.id, *message.reply_to))
    ]
    shown = {each.seq: each.text for each in talk.history}
    cut = [
        each
        for each in talk.earlier
        if each.seq in shown and recollection.is_cut_from(shown[each.seq], each.text, text)
    ]
    unseen = [*cut[-1:], *(each for each in relevant if each.seq not in shown)]
    seen = [each for each in relevant if each.seq in shown]
    return (
        recollection.facts(facts, conversation.timezone),
        recollection.messages(unseen, text, found.past_facts, is_asked=is_asked),
        recollection.messages(seen, text, found.past_facts, is_asked=is_asked),
    )


def _is_in_crisis(talk: _Talk, now: datetime) -> bool:
    """Whether a helpline was given lately, or shortly before a message that she answers late."""
    since = min([now, *(each.at for each in talk.to_answer)]) - _RECENT
    return any(each.notice == "crisis" and each.at > since for each in talk.window)


def _has_any_of(
    days: tuple[date, date] | None, found: Recalled, talk: _Talk, timezone: str | None
) -> bool:
    messages = [*talk.earlier, *(each.message for each in found.messages)]
    return days is not None and any(
        days[0] <= local_date(each.at, timezone) <= days[1] for each in messages
    )


def _being_redone(conversation: Conversation) -> list[str]:
    """The ids of the old message and the old reply of an edit or a regenerate."""
    redo = conversation.redo
    ids = [redo.original, redo.undoes.id if redo.undoes else None] if redo else []
    return [id for id in ids if id]


def _open_loops(
    knowledge: Knowledge, window: Sequence[StoredMessage], now: datetime, timezone: str | None
) -> OpenLoops:
    today = local_date(now, timezone)
    facts = foresight.open_loops(knowledge.loops, window, today, timezone)
    return OpenLoops(facts, foresight.urgency(facts, today, timezone))


def _session_context(
    conversation: Conversation, knowledge: Knowledge, outbox: Outbox
) -> SessionContext:
    relationship = conversation.relationship
    return SessionContext(
        user_profile=outbox.profile,
        episode_summary=knowledge.summary or clip("\n".join(outbox.episodes), _EPISODES_BYTES),
        relationship_depth=round(relationship.relationship_depth, 2),
        emotional_valence=round(relationship.emotional_valence, 2),
        trust_level=round(relationship.trust_level, 2),
        has_history=bool(conversation.replies or conversation.imported or outbox.episodes),
    )


def _search_text(unanswered: Sequence[PromptMessage], earlier: Sequence[StoredMessage]) -> str:
    """Return what to search for: their messages or, for a vague question, the one before.

    "What about this weekend?" means nothing without what they said a moment earlier.
    """
    text = "\n".join(each.text for each in unanswered)
    is_vague = is_question(text) and "did" not in text and not content_words(without_times(text))
    theirs = [each for each in earlier if each.role == "user"]
    if is_vague and theirs and unanswered[0].at - theirs[-1].at < _RECENT:
        return clip(theirs[-1].text, _SEARCH_TEXT_BYTES)
    return text
