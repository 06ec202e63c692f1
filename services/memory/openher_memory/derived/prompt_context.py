"""Gathers what a turn needs, within a budget that is the same for a conversation of any length."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import structlog

from openher_contracts.base import Being
from openher_contracts.bus.prompt_context import (
    PromptContext,
    PromptMessage,
    SessionContext,
    history_after,
)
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
from openher_memory.derived.facts.unlearning import unlearned
from openher_memory.derived.search.recall import Recall, Recalled
from openher_memory.derived.search.terms import content_words

_PHOTOS = 3
_FACTS, _MEMORIES, _MEMORY_BYTES = 5, 5, 320
_A_BREATH = timedelta(minutes=30)
_ABOUT_HER = re.compile(r"\byou|你", re.IGNORECASE)

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class ContextBuilder:
    transcript: Transcript
    fact_store: FactStore
    recall: Recall
    everos: EverOSSync
    reminds: bool  # a small model overlooks even what is in its prompt

    async def gather(
        self, being: Being, conversation: Conversation, opened: OpenTurn
    ) -> tuple[PromptContext, float]:
        """The scene, and how pressing her open loops are."""
        window = await self._window(being, conversation)
        by_id = {message.id: message for message in window}
        asked = [
            by_id.get(id) or await self.transcript.find(being, id) for id in opened.turn.reply_to
        ]
        lines = budget.unanswered([message for message in asked if message])
        waiting = {each.seq for each in conversation.waiting}
        earlier = [m for m in window if m.seq not in waiting and not m.notice]
        recent = budget.history(earlier, beside=lines)
        topic = _topic(earlier, opened.outreach.unanswered) if opened.outreach else None

        today = local_date(opened.turn.opened_at, conversation.timezone)
        knowledge, remote = await self._known(being, conversation)
        loops = foresight.open_loops(knowledge.loops, window, today, conversation.timezone)
        query = topic.text if topic else _query(lines, earlier)
        through = conversation.seq - len(conversation.waiting)
        if recent and not self.reminds:  # what is in view needs no searching
            is_all = window[0].seq == 1 and len(recent) == len(earlier)
            through = max(0 if is_all else recent[0].seq - 1, conversation.backfill[1])
        found = await self._recalled(being, conversation, query, today, through)
        self.everos.look_ahead(being, query)

        in_view = {line.seq for line in recent}
        relevant = [
            budget.line(message, _MEMORY_BYTES, outdated=message.id in knowledge.outdated)
            for message, direct in found.messages
            if direct and message.seq not in waiting and conversation.is_in_view(message)
        ]
        edited = conversation.redo and conversation.redo.original
        facts = [
            fact
            for fact in found.facts
            if not (fact.skimmed or edited in fact.sources)
            and fact.text.rstrip(".") not in knowledge.profile
        ]
        context = PromptContext(
            history=recent,
            unanswered=lines,
            facts=(
                *(_noted(fact, conversation.timezone) for fact in facts[:_FACTS]),
                *remote.found,
            ),
            memories=tuple(line for line in relevant if line.seq not in in_view)[:_MEMORIES],
            reminders=tuple(line for line in relevant if line.seq in in_view)[:_MEMORIES],
            photos=tuple(m.id for m in asked if m and m.modality == "photo")[-_PHOTOS:],
            in_crisis=any(
                m.notice == "crisis" and opened.turn.opened_at - m.at < _A_BREATH for m in window
            ),
            topic=topic,
            session=session_context(
                conversation,
                knowledge,
                remote,
                foresight.describe(loops, today, conversation.timezone),
            ),
            timezone=conversation.timezone,
        )
        return context, foresight.pending(loops, today, conversation.timezone)

    async def loops(
        self, being: Being, conversation: Conversation, now: datetime
    ) -> tuple[list[Fact], float]:
        """Her open loops, and how pressing they are."""
        if not (noted := (await self.fact_store.by_key(being.key)).loops):
            return [], 0.0
        today, window = (
            local_date(now, conversation.timezone),
            await self._window(being, conversation),
        )
        loops = foresight.open_loops(noted, window, today, conversation.timezone)
        return loops, foresight.pending(loops, today, conversation.timezone)

    async def _known(self, being: Being, conversation: Conversation) -> tuple[Knowledge, Outbox]:
        """During an edit, as they will be once the old message is gone."""
        knowledge = await self.fact_store.by_key(being.key)
        if not (conversation.redo and conversation.redo.original):
            return knowledge, await self.everos.outbox(being)
        facts = await self.fact_store.at_hand(being, knowledge, ())
        left = unlearned(
            knowledge,
            facts,
            from_seq=conversation.redo.from_seq,
            deleted=[conversation.redo.original],
        )
        return left.document, Outbox()

    async def _window(self, being: Being, conversation: Conversation) -> list[StoredMessage]:
        start = history_after(conversation.seq - len(conversation.waiting))
        messages = await self.transcript.latest(being, conversation, start)
        return [
            each
            for each in messages
            if conversation.is_in_view(each) and each.seq > conversation.history_start
        ]

    async def _recalled(
        self, being: Being, conversation: Conversation, query: str, today: date, through: int
    ) -> Recalled:
        """After a refusal nothing is recalled, in case a memory was the cause."""
        if not conversation.refusals:
            try:
                return await self.recall.search(
                    being, conversation, query, today, through=through, limit=12
                )
            except Exception as error:
                log.warning("recall failed", exc_info=error)
        return Recalled([], [])


def session_context(
    conversation: Conversation, knowledge: Knowledge, remote: Outbox, foresight_text: str = ""
) -> SessionContext:
    bond = conversation.relationship
    return SessionContext(
        user_profile=" ".join(filter(None, [knowledge.profile, remote.profile])),
        episode_summary=knowledge.summary or clip("\n".join(remote.episodes), 1200),
        foresight_text=foresight_text,
        relationship_depth=round(bond.relationship_depth, 2),
        emotional_valence=round(bond.emotional_valence, 2),
        trust_level=round(bond.trust_level, 2),
        has_history=bool(conversation.replies or conversation.imported or remote.episodes),
    )


def _query(lines: Sequence[PromptMessage], earlier: Sequence[StoredMessage]) -> str:
    """ "What about this weekend?" means nothing without what they said a moment before."""
    text = "\n".join(line.text for line in lines)
    theirs = [message for message in earlier if message.role == "user"]
    vague = not content_words(without_times(text)) and any(mark in text for mark in "?？")
    if vague and theirs and lines[0].at - theirs[-1].at < _A_BREATH and "did" not in text:
        return clip(theirs[-1].text, 500)
    return text


def _noted(fact: Fact, timezone: str | None) -> str:
    said = f"said {local_date(fact.at, timezone):%-d %B %Y}"
    remarks = ["no longer true"] * bool(fact.replaced_by) + [f"on {fact.on}"] * bool(fact.on)
    return f"{fact.text} ({'; '.join([*remarks, said])})"


def _topic(messages: Sequence[StoredMessage], tried: int) -> PromptMessage | None:
    """The most substantial thing that they have said of their own life since they last answered
    an outreach; another for each one that they have ignored.
    """
    theirs: list[StoredMessage] = []
    for message in reversed(messages):
        if theirs and message.role == "being" and not message.reply_to and not message.imported:
            break
        if message.role == "user":
            theirs.append(message)
    weights = {m.seq: len(content_words(m.text)) ** 0.5 * 0.93**age for age, m in enumerate(theirs)}
    worthy = (m for m in theirs if weights[m.seq] > 1.3 and not _ABOUT_HER.search(m.text))
    ranked = sorted(worthy, key=lambda message: -weights[message.seq])
    return budget.line(ranked[tried], _MEMORY_BYTES) if tried < len(ranked) else None
