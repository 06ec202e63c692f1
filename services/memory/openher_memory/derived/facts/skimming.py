"""Skimming: finds the user's name, plans and lasting statements with no chat model. Pure."""

import re
from collections.abc import Iterator
from datetime import date

from openher_language.dates import is_simple, local_date, period_in, without_times
from openher_language.sentences import sentences_of, split_at_end_marks
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.facts.fact import Finding
from openher_memory.derived.search.terms import content_words
from openher_models.reflex import Reflex

NAME_FACT = "Their name is "
_FIRST_MESSAGES = 6
_MAX_SKIMMED_CHARACTERS = 2000
_MAX_PLAN_CHARACTERS = 200
_MAX_STATEMENT_CHARACTERS = 300
_MAX_SENTENCES = 40
_NAME = re.compile(
    r"(?i:\bmy name(?: is|'s)) ([A-Z]\w+)"
    r"|(?i:^(?:hi|hey|hello)\b[^.?]{0,12}?\bi'?m) ([A-Z][a-z]+)(?:[.,!]|$)"
    r"|(?:^|[，,。！!\s])(?:我叫|我的名字[是叫])(?![你他她了个]|外卖|车)(\w{1,4})(?:[，,。！!\s]|$)"
)
_OWN = re.compile(r"\b(i|my|we|our)\b|我", re.I)
_NO_PLAN = re.compile(r"\b(you|if|maybe|wish|bed|sleep|remind)\b|[?？你]|如果|睡|提醒", re.I)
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
        yield Finding(f"{NAME_FACT}{name}", "identity", sources, message.at, weight=4, skimmed=True)
    today = local_date(message.at, message.timezone)
    for piece in split_at_end_marks(text):
        sentence = piece.strip()
        if _may_be_a_plan(sentence):
            day = _day_ahead(sentence, today)
            ongoing = bool(_UNDER_WAY.search(sentence))
            if day or ongoing:
                yield Finding(
                    sentence, "plan", sources, message.at, on=day, ongoing=ongoing, skimmed=True
                )


def statements(message: StoredMessage, reflex: Reflex) -> Iterator[Finding]:
    """Yield the user's sentences that will still matter, to stand in for facts. Blocking."""
    skimmed = {finding.text for finding in skim(message)}
    for piece in sentences_of(message.text)[:_MAX_SENTENCES]:
        sentence = " ".join(piece.split())
        is_whole = len(sentence) <= _MAX_STATEMENT_CHARACTERS
        if is_whole and sentence not in skimmed and content_words(sentence):
            found = reflex.statement(sentence)
            if found == "wish":
                yield Finding(sentence, "wish", (message.id,), message.at, skimmed=True)
            elif found and not sentence.endswith(("?", "？")):
                yield Finding(sentence, "fact", (message.id,), message.at, skimmed=True)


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
