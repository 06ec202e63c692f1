"""Gathers what a prompt needs, within a budget that is the same however long the conversation."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

import structlog

from openher_contracts.base import Being
from openher_contracts.bus.prompt_context import (
    PromptContext,
    PromptMessage,
    SessionContext,
    history_after,
)
from openher_contracts.bus.queries import Background
from openher_contracts.messages import clip
from openher_language.dates import local_date, without_times
from openher_memory.conversation.state import Conversation, OpenTurn, StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived import budget
from openher_memory.derived.everos.outbox import Outbox
from openher_memory.derived.everos.sync import EverOSSync
from openher_memory.derived.facts import foresight
from openher_memory.derived.facts.state import Fact, Knowledge
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.facts.unlearning import after_removal
from openher_memory.derived.search.recall import Recall, Recalled
from openher_memory.derived.search.terms import content_words

_PHOTOS = 3
_SEARCH_LIMIT = 12
_FACTS = 5
_MEMORIES = 5
_MEMORY_BYTES = 320
_EPISODES_BYTES = 1200
_SEARCH_TEXT_BYTES = 500
_BACKGROUND_MESSAGES = 5
_BACKGROUND_MESSAGE_BYTES = 400
_RECENT = timedelta(minutes=30)
_TOPIC_DECAY = 0.93  # for each later message of theirs
_TOPIC_MIN_WEIGHT = 1.3
_ABOUT_HER = re.compile(r"\byou|你", re.IGNORECASE)

log = structlog.get_logger()


class OpenLoops(NamedTuple):
    facts: list[Fact]
    pending: float  # how pressing they are, from 0 to 1


class ContextBuilder:
    def __init__(
        self,
        transcript: Transcript,
        fact_store: FactStore,
        recall: Recall,
        everos: EverOSSync,
        *,
        reminds: bool,
    ) -> None:
        """With `reminds`, the prompt's own history is searched too: a small model overlooks it."""
        self._transcript = transcript
        self._fact_store = fact_store
        self._recall = recall
        self._everos = everos
        self._reminds = reminds

    async def for_turn(
        self, being: Being, conversation: Conversation, opened: OpenTurn
    ) -> tuple[PromptContext, float]:
        """Return the context of her reply, and how pressing her open loops are."""
        timezone = conversation.timezone
        now = opened.turn.opened_at
        today = local_date(now, timezone)

        window = await self._window(being, conversation)
        waiting = {each.seq for each in conversation.waiting}
        earlier = [each for each in window if each.seq not in waiting and not each.notice]
        to_answer = await self._with_ids(being, opened.turn.reply_to, window)
        unanswered = budget.unanswered(to_answer)
        history = budget.history(earlier, beside=unanswered)
        topic = _topic(earlier, ignored=opened.outreach.unanswered) if opened.outreach else None

        stored = await self._fact_store.by_key(being.key)
        knowledge, outbox = await self._knowledge(being, conversation, stored)
        loops = _open_loops(knowledge, window, today, timezone)

        days = opened.reading.days
        is_about_the_past = days is not None and days[1] < today
        text = (
            topic.text if topic else _search_text(unanswered, [] if is_about_the_past else earlier)
        )
        through = conversation.seq - len(conversation.waiting)
        if history and not self._reminds:  # what is in the prompt needs no searching
            is_whole = window[0].seq == 1 and len(history) == len(earlier)
            before_history = 0 if is_whole else history[0].seq - 1
            _, backfill_through = conversation.backfill
            through = max(before_history, backfill_through)
        found = await self._search(being, conversation, stored, text, days, through)
        self._everos.start_search(being, text)

        relevant = [
            budget.clipped(message, _MEMORY_BYTES, outdated=message.id in knowledge.outdated)
            for message, direct in found.messages
            if direct and message.seq not in waiting and conversation.is_in_view(message)
        ]
        in_history = {each.seq for each in history}
        due = foresight.describe(loops.facts, today, timezone)
        context = PromptContext(
            history=history,
            unanswered=unanswered,
            facts=(*_relevant_facts(found.facts, conversation, knowledge), *outbox.found),
            memories=[each for each in relevant if each.seq not in in_history][:_MEMORIES],
            reminders=[each for each in relevant if each.seq in in_history][:_MEMORIES],
            photos=[each.id for each in to_answer if each.modality == "photo"][-_PHOTOS:],
            in_crisis=any(each.notice == "crisis" and now - each.at < _RECENT for each in window),
            cues=opened.reading.cues,
            topic=topic,
            session=_session_context(conversation, knowledge, outbox, foresight_text=due),
            timezone=timezone,
        )
        return context, loops.pending

    async def for_critic(
        self, being: Being, conversation: Conversation, message_id: str
    ) -> Background:
        """Return what led up to a message."""
        after = max(conversation.seq - _BACKGROUND_MESSAGES, conversation.history_start)
        latest = await self._transcript.latest(being, conversation, after)
        recent = [
            budget.clipped(each, _BACKGROUND_MESSAGE_BYTES)
            for each in takewhile(lambda each: each.id != message_id, latest)
            if conversation.is_in_view(each) and not each.notice
        ]
        knowledge = await self._fact_store.by_key(being.key)
        outbox = await self._everos.outbox(being)
        session = _session_context(conversation, knowledge, outbox)
        return Background(recent=recent, session=session, is_whole=True)

    async def open_loops(
        self, being: Being, conversation: Conversation, now: datetime
    ) -> OpenLoops:
        """Return her open loops as a turn would find them."""
        knowledge = await self._fact_store.by_key(being.key)
        if not knowledge.loops:
            return OpenLoops([], pending=0.0)
        window = await self._window(being, conversation)
        today = local_date(now, conversation.timezone)
        return _open_loops(knowledge, window, today, conversation.timezone)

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
        """Return what she and EverOS know: during an edit, without what the old message said."""
        redo = conversation.redo
        if not (redo and redo.original):
            return knowledge, await self._everos.outbox(being)
        facts = await self._fact_store.working_set(being, knowledge, ())
        left = after_removal(knowledge, facts, from_seq=redo.from_seq, deleted=[redo.original])
        return left.document, Outbox()

    async def _search(
        self,
        being: Being,
        conversation: Conversation,
        knowledge: Knowledge,
        text: str,
        days: tuple[date, date] | None,
        through: int,
    ) -> Recalled:
        if conversation.refusals:  # a memory may have been the cause
            return Recalled([], [])
        try:
            return await self._recall.search(
                being,
                conversation,
                text,
                days,
                through=through,
                limit=_SEARCH_LIMIT,
                knowledge=knowledge,
            )
        except Exception as error:
            log.warning("recall failed", exc_info=error)
            return Recalled([], [])


def _open_loops(
    knowledge: Knowledge, window: Sequence[StoredMessage], today: date, timezone: str | None
) -> OpenLoops:
    facts = foresight.open_loops(knowledge.loops, window, today, timezone)
    return OpenLoops(facts, foresight.urgency(facts, today, timezone))


def _session_context(
    conversation: Conversation, knowledge: Knowledge, outbox: Outbox, foresight_text: str = ""
) -> SessionContext:
    relationship = conversation.relationship
    return SessionContext(
        user_profile=" ".join(filter(None, [knowledge.profile, outbox.profile])),
        episode_summary=knowledge.summary or clip("\n".join(outbox.episodes), _EPISODES_BYTES),
        foresight_text=foresight_text,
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
    is_question = any(mark in text for mark in "?？")
    is_vague = is_question and "did" not in text and not content_words(without_times(text))
    theirs = [each for each in earlier if each.role == "user"]
    if is_vague and theirs and unanswered[0].at - theirs[-1].at < _RECENT:
        return clip(theirs[-1].text, _SEARCH_TEXT_BYTES)
    return text


def _relevant_facts(
    found: Sequence[Fact], conversation: Conversation, knowledge: Knowledge
) -> list[str]:
    """Word the facts that add to the profile, without any from a message that is being edited."""
    edited = conversation.redo.original if conversation.redo else None
    facts = [
        fact
        for fact in found
        if not fact.skimmed
        and edited not in fact.sources
        and fact.text.rstrip(".") not in knowledge.profile
    ]
    return [_with_dates(fact, conversation.timezone) for fact in facts[:_FACTS]]


def _with_dates(fact: Fact, timezone: str | None) -> str:
    remarks = []
    if fact.replaced_by:
        remarks.append("no longer true")
    if fact.on:
        remarks.append(f"on {fact.on}")
    remarks.append(f"said {local_date(fact.at, timezone):%-d %B %Y}")
    return f"{fact.text} ({'; '.join(remarks)})"


def _topic(messages: Sequence[StoredMessage], *, ignored: int) -> PromptMessage | None:
    """Choose what an outreach is about: the weightiest thing that they said of their own life.

    Each outreach that they have `ignored` moves the choice one place down.
    """
    weighted = [
        (len(content_words(message.text)) ** 0.5 * _TOPIC_DECAY**age, message)
        for age, message in enumerate(_theirs_since_answered_outreach(messages))
        if not _ABOUT_HER.search(message.text)
    ]
    weighted.sort(key=lambda pair: pair[0], reverse=True)
    ranked = [message for weight, message in weighted if weight > _TOPIC_MIN_WEIGHT]
    return budget.clipped(ranked[ignored], _MEMORY_BYTES) if ignored < len(ranked) else None


def _theirs_since_answered_outreach(messages: Sequence[StoredMessage]) -> list[StoredMessage]:
    """Return the user's messages since the last outreach that they answered, newest first."""
    theirs: list[StoredMessage] = []
    for message in reversed(messages):
        is_outreach = message.role == "being" and not message.reply_to and not message.imported
        if is_outreach and theirs:
            break
        if message.role == "user":
            theirs.append(message)
    return theirs
