"""Skimming: finds the user's name and plans by rule, with no model. Pure."""

import re
from collections.abc import Iterator
from datetime import date

from openher_language.dates import is_simple, local_date, period_in, without_times
from openher_language.sentences import split_at_end_marks
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.facts.state import Finding
from openher_memory.derived.search.terms import content_words

NAME_FACT = "Their name is "
_FIRST_MESSAGES = 6
_MAX_SKIMMED_CHARACTERS = 2000
_MAX_PLAN_CHARACTERS = 200
_NAME = re.compile(
    r"(?i:\bmy name(?: is|'s)) ([A-Z]\w+)"
    r"|(?i:^(?:hi|hey|hello)\b[^.?]{0,12}?\bi'?m) ([A-Z][a-z]+)(?:[.,!]|$)"
    r"|(?:^|[，,。！!\s])(?:我叫|我的名字[是叫])(?![你他她了个]|外卖|车)(\w{1,4})(?:[，,。！!\s]|$)"
)
_OWN = re.compile(r"\b(i|my|we|our)\b|我", re.I)
_NO_PLAN = re.compile(r"\b(you|if|maybe|wish|bed|sleep)\b|[?？你]|如果|睡", re.I)
_UNDER_WAY = re.compile(
    r"\bi'?m (working on|building|writing|training for|preparing for)\b|我在(做|写|准备)", re.I
)
_AHEAD = re.compile(r"\b(tonight|this evening|later)\b|今晚", re.I)


def may_tell_something(text: str) -> bool:
    """Whether a message is worth a model's reading.

    One word is not, unless it is about the user: "I'm pregnant".
    """
    fewest_words = 1 if _OWN.search(text) else 2
    return len(content_words(text)) >= fewest_words


def skim(message: StoredMessage) -> Iterator[Finding]:
    """Yield the name and the plans in a message of the user's. A plan is their own sentence."""
    text = message.text[:_MAX_SKIMMED_CHARACTERS].replace("’", "'")
    sources = (message.id,)
    if name := _name_in(text, message.seq):
        yield Finding(f"{NAME_FACT}{name}", "identity", sources, message.at, skimmed=True)
    today = local_date(message.at, message.timezone)
    for piece in split_at_end_marks(text):
        sentence = piece.strip()
        if _may_be_a_plan(sentence):
            day = _day_ahead(sentence, today)
            if day or _UNDER_WAY.search(sentence):
                yield Finding(sentence, "plan", sources, message.at, on=day, skimmed=True)


def _name_in(text: str, seq: int) -> str | None:
    # "Hi, I'm Canadian" is as likely as "Hi, I'm Alex", except among the first messages.
    is_introduction = seq <= _FIRST_MESSAGES or "name" in text or "名字" in text
    found = _NAME.search(text) if is_introduction else None
    return next(group for group in found.groups() if group) if found else None


def _may_be_a_plan(sentence: str) -> bool:
    return (
        len(sentence) <= _MAX_PLAN_CHARACTERS
        and _OWN.search(sentence) is not None
        and _NO_PLAN.search(sentence) is None
    )


def _day_ahead(sentence: str, today: date) -> date | None:
    """The last day of a time to come that the sentence names, if it also says what happens."""
    period = period_in(sentence, today) if is_simple(sentence) else None
    if period is None:
        return None
    is_ahead = period.first > today or _AHEAD.search(sentence)
    return period.last if is_ahead and content_words(without_times(sentence)) else None
