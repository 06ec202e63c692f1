"""Open loops: the user's plans and projects that are still to be talked over. Pure."""

from collections.abc import Sequence
from datetime import date, timedelta

from openher_language.dates import local_date, without_times
from openher_language.sentences import is_question
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.search.terms import share_a_word, stems_of

_STALE_AFTER = timedelta(days=21)  # its day
_ONGOING_STALE_AFTER = timedelta(days=60)  # the user last spoke of it
_EVENING = timedelta(hours=7)  # before midnight, from which a day's event is taken to be over
_FEW_WORDS = 3
_REST = timedelta(days=4)


def as_of(loop: Fact, messages: Sequence[StoredMessage], today: date, timezone: str | None) -> Fact:
    """The loop once these messages are taken in: when it was last spoken of, and if it is over.

    An event is over once it has been talked over. A project is not: "not really" ends nothing.
    After long silence she stops asking, but it may well still be so, and stays as a fact.
    """
    subject = without_times(loop.text)
    for message in messages:
        if message.at > loop.at and speaks_of(message.text, subject):
            day = local_date(message.at, timezone)
            loop = loop.but(spoken_of=max(day, loop.spoken_of or day))
            if message.role == "user":
                loop = loop.but(heard_of=max(day, loop.heard_of or day))
    if loop.on is None:
        is_stale = today - last_heard_of(loop, timezone) > _ONGOING_STALE_AFTER
        return loop.but(kind="fact", ongoing=False) if is_stale else loop
    is_over = today - loop.on > _STALE_AFTER or _is_answered(loop, loop.on, messages, timezone)
    return loop.but(closed=True) if is_over else loop


def speaks_of(text: str, subject: str) -> bool:
    """Whether it has two of the subject's words. One will do in a question, or of a short one."""
    words = stems_of(subject)
    fewest = 1 if len(words) <= _FEW_WORDS or is_question(text) else 2
    return len(words & stems_of(text)) >= fewest


def open_loops(
    loops: Sequence[Fact], recent: Sequence[StoredMessage], today: date, timezone: str | None
) -> list[Fact]:
    """Those that are still open: first the dated ones, and of each kind the nearest to today."""

    def order(loop: Fact) -> tuple[bool, timedelta]:
        return loop.on is None, abs((loop.on or last_heard_of(loop, timezone)) - today)

    updated = (as_of(loop, recent, today, timezone) for loop in loops)
    return sorted((loop for loop in updated if loop.is_loop), key=order)


def urgency(loops: Sequence[Fact], today: date, timezone: str | None) -> float:
    """How pressing the loops are together, from 0 to 1."""

    def is_due(loop: Fact) -> bool:
        return loop.on <= today if loop.on else has_rested(loop, today, timezone)

    return min(sum(0.6 if is_due(loop) else 0.15 for loop in loops), 1.0)


def last_heard_of(loop: Fact, timezone: str | None) -> date:
    return loop.heard_of or local_date(loop.at, timezone)


def has_rested(loop: Fact, today: date, timezone: str | None) -> bool:
    """Whether to ask how it is going: from the day after it was told, and then every few days."""
    told = local_date(loop.at, timezone)
    if loop.spoken_of and loop.spoken_of > told:
        return today - loop.spoken_of >= _REST
    return today > told


def _is_answered(
    loop: Fact, due: date, messages: Sequence[StoredMessage], timezone: str | None
) -> bool:
    """Whether, once its day was over, the user spoke of it or replied to her question about it."""
    subject = without_times(loop.text)
    was_asked = False
    for message in messages:
        if local_date(message.at + _EVENING, timezone) <= due:
            continue
        is_about_it = share_a_word(message.text, subject)
        if message.role == "user" and (is_about_it or was_asked):
            return True
        was_asked = is_about_it and is_question(message.text)
    return False
