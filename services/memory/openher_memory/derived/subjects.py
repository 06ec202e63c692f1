"""What she may bring up: their plans and projects, her own news, and what they said lately. Pure.

A subject's key says which moment of it this is, such as the eve of a plan or the days after. Once
she has raised one unasked it is retired, so she never asks the same thing twice.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

from openher_contracts.base import digest
from openher_contracts.bus.prompt_context import Note, Subject
from openher_contracts.messages import clip
from openher_language.dates import local_date
from openher_memory.conversation.reminders import key_of_day, keys_of
from openher_memory.conversation.state import Conversation, StoredMessage
from openher_memory.derived.facts import foresight
from openher_memory.derived.facts.dropping import Dropped
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.state import Knowledge
from openher_memory.derived.facts.view import is_a_trifle
from openher_memory.derived.search.terms import content_words, share_a_word

_OF_THEIRS = 2  # beside the plans for today
_SOON_DAYS = 3
_NEWS_AFTER = timedelta(days=5)
_A_RETURN = timedelta(hours=8)
_OPENING_MESSAGES = 3  # of theirs after a return, during which she has news
_LATELY = timedelta(days=10)
_REMARK_BYTES = 320
_REMARK_DECAY = 0.93  # for each later message of theirs
_REMARK_MIN_WEIGHT = 1.3
_ABOUT_HER = re.compile(r"\byou|你", re.IGNORECASE)


class Subjects(NamedTuple):
    conversation: Conversation
    earlier: Sequence[StoredMessage]
    loops: Sequence[Fact]  # open, the most pressing first
    knowledge: Knowledge
    dropped: Dropped
    now: datetime

    def for_a_reply(self) -> list[Subject]:
        """She catches up as they return. After that only a plan is raised, or it is a checklist."""
        theirs = [*self._of_today(), *self._of_other_days(ahead=_SOON_DAYS)]
        lately = sum(
            each.role == "user" and self.now - each.at < _A_RETURN for each in self.earlier
        )
        if lately:
            theirs = [each for each in theirs if each.kind == "plan"]
        news = self._news() if lately < _OPENING_MESSAGES else []
        return [*theirs[: _OF_THEIRS + 1], *news]

    def for_an_outreach(self, *, has_notes: bool) -> list[Subject]:
        """With no model to take notes, their own words stand in for what it found worth noting."""
        lately = self._noted_lately() if has_notes else self._remarks()
        theirs = [*self._of_other_days(ahead=1, unasked=True), *lately]
        return [*self.for_a_plan(), *theirs[:_OF_THEIRS], *self._news()]

    def for_a_plan(self) -> list[Subject]:
        """Today's plans, unless they have had their word or a reminder will give it."""
        conversation = self.conversation
        taken = {*conversation.raised, *keys_of(conversation.reminders, conversation.timezone)}
        return [each for each in self._of_today() if each.key not in taken][: _OF_THEIRS + 1]

    @property
    def _today(self) -> date:
        return local_date(self.now, self.conversation.timezone)

    def _not_dropped(self) -> list[Fact]:
        return [each for each in self.loops if not self.dropped.touches(each.text, each.sources)]

    def _of_today(self) -> Iterator[Subject]:
        for loop in self._not_dropped():
            if loop.on == self._today:
                yield Subject(key=key_of_day(_origin(loop), loop.on), kind="plan", note=loop.note())

    def _of_other_days(self, *, ahead: int, unasked: bool = False) -> Iterator[Subject]:
        """Plans that are past or up to `ahead` days off, and projects that have had a rest."""
        timezone = self.conversation.timezone
        for loop in self._not_dropped():
            if loop.on and (days := (loop.on - self._today).days) <= ahead:
                key = _key(_origin(loop), str(loop.on), "after" if days < 0 else "before")
                has_asked = days < 0 and loop.spoken_of is not None and loop.spoken_of > loop.on
                if days and not has_asked and key not in self.conversation.raised:
                    yield Subject(key=key, kind="plan", note=loop.note())
            elif (loop.ongoing or not loop.on) and foresight.has_rested(
                loop, self._today, timezone
            ):
                key = _key(_origin(loop), str(foresight.last_heard_of(loop, timezone)))
                if not (unasked and key in self.conversation.raised):
                    yield Subject(key=key, kind="ongoing", note=loop.note())

    def _news(self) -> list[Subject]:
        """A thread of hers that has moved on, and of which she has not spoken since.

        One whose day is over goes before one that has only aged.
        """
        due = []
        for line in self.knowledge.view.her_life:
            note = line.note
            told = local_date(note.at, self.conversation.timezone)
            awaited = note.on if note.on and note.on >= told else None
            has_moved = awaited < self._today if awaited else self.now - note.at >= _NEWS_AFTER
            subject = Subject(key=_key("news", str(line.seq)), kind="news", note=note)
            if has_moved and self._is_free(subject) and not self._has_told_more(note):
                due.append((awaited is None, subject))
        return [min(due, key=lambda pair: pair[0])[1]] if due else []

    def _has_told_more(self, note: Note) -> bool:
        """Whether she has gone on with a thread in a message that is yet to be noted."""
        unread = [each for each in self.earlier if each.seq > self.knowledge.studied]
        return any(each.role == "being" and share_a_word(each.text, note.text) for each in unread)

    def _is_free(self, subject: Subject, message_ids: Sequence[str] = ()) -> bool:
        is_dropped = self.dropped.touches(subject.note.text, message_ids)
        return not is_dropped and subject.key not in self.conversation.raised

    def _noted_lately(self) -> list[Subject]:
        """The newest fact that is more than a trifle, and less than who they are.

        There is none while a message of theirs is yet to be read, since that may drop a subject.
        """
        if any(each.role == "user" and each.seq > self.knowledge.studied for each in self.earlier):
            return []
        lines = self.knowledge.view.of_them
        facts = [line for line in lines if line.kind == "fact" and not is_a_trifle(line)]
        subjects = [
            Subject(key=_key("noted", str(line.seq)), kind="remark", note=line.note)
            for line in facts
            if self.now - line.note.at < _LATELY and not self.dropped.was_told_with(line.note)
        ]
        return sorted(filter(self._is_free, subjects), key=lambda each: each.note.at)[-1:]

    def _remarks(self) -> list[Subject]:
        """The weightiest thing that they said of their own life since she last wrote first."""
        weighted = []
        for age, message in enumerate(_theirs_since_answered_outreach(self.earlier)):
            weight = len(content_words(message.text)) ** 0.5 * _REMARK_DECAY**age
            is_taken = any(
                message.id in loop.sources or share_a_word(message.text, loop.text)
                for loop in self.loops
            )
            note = Note(clip(message.text, _REMARK_BYTES), message.at, is_quote=True)
            subject = Subject(key=_key(message.id), kind="remark", note=note)
            if (
                weight > _REMARK_MIN_WEIGHT
                and self._is_free(subject, [message.id])
                and not (is_taken or _ABOUT_HER.search(message.text))
            ):
                weighted.append((weight, subject))
        return [max(weighted, key=lambda pair: pair[0])[1]] if weighted else []


def _key(*parts: str) -> str:
    return digest(*parts)[:12]


def _origin(loop: Fact) -> str:
    """What a loop is known by, even once a model has reworded it."""
    return loop.sources[0] if loop.sources else loop.id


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
