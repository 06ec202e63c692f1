"""Open loops: the user's plans that are still to be talked over, and when to ask. Pure."""

from collections.abc import Sequence
from datetime import date, timedelta

from openher_language.dates import local_date, without_times
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.facts.state import Fact
from openher_memory.derived.search.terms import share_a_word

_STALE_AFTER = timedelta(days=21)
_SOON_DAYS = 3
_MAX_DESCRIBED = 3
_NEAR_DAYS = {-1: "that was yesterday", 0: "that is today", 1: "that is tomorrow"}


def is_open(
    loop: Fact, messages: Sequence[StoredMessage], today: date, timezone: str | None
) -> bool:
    """Whether it is neither long past, nor talked over in these messages."""
    is_stale = today - _due_on(loop, timezone) > _STALE_AFTER
    return not is_stale and not _is_answered(loop, messages, timezone)


def open_loops(
    loops: Sequence[Fact], recent: Sequence[StoredMessage], today: date, timezone: str | None
) -> list[Fact]:
    """Those that are still open: first the dated ones, and of each kind the nearest to today."""

    def order(loop: Fact) -> tuple[bool, timedelta]:
        return loop.on is None, abs(_due_on(loop, timezone) - today)

    return sorted((loop for loop in loops if is_open(loop, recent, today, timezone)), key=order)


def urgency(loops: Sequence[Fact], today: date, timezone: str | None) -> float:
    """How pressing the loops are together, from 0 to 1."""
    weights = (0.6 if _due_on(loop, timezone) <= today else 0.15 for loop in loops)
    return min(sum(weights), 1.0)


def describe(loops: Sequence[Fact], today: date, timezone: str | None) -> str:
    """A prompt's lines for the loops that are due or nearly so, with their time as of today."""
    lines = []
    for loop in loops:
        if timing := _timing(loop, today, timezone):
            line = f"{loop.text} ({timing})"
            if loop.skimmed:  # its text is the user's own sentence
                line = f"On {local_date(loop.at, timezone):%-d %B} they said: {line}"
            lines.append(line)
    return "\n".join(lines[:_MAX_DESCRIBED])


def _due_on(loop: Fact, timezone: str | None) -> date:
    """The day from which to ask. With no date, as for a project, the day after it was told."""
    return loop.on or local_date(loop.at, timezone) + timedelta(days=1)


def _is_answered(loop: Fact, messages: Sequence[StoredMessage], timezone: str | None) -> bool:
    """Whether the user replied to her question about it once it was due, or spoke of it later."""
    due = _due_on(loop, timezone)
    subject = without_times(loop.text)

    def asks_about_it(message: StoredMessage) -> bool:
        return (
            message.role == "being"
            and local_date(message.at, timezone) >= due
            and any(mark in message.text for mark in "?？")
            and share_a_word(message.text, subject)
        )

    for position, message in enumerate(messages):
        if message.role != "user":
            continue
        day = local_date(message.at, timezone)
        if day >= due and position > 0 and asks_about_it(messages[position - 1]):
            return True
        if day > due and share_a_word(message.text, subject):
            return True
    return False


def _timing(loop: Fact, today: date, timezone: str | None) -> str | None:
    """When it is, in words. `None` if it is too early to bring it up."""
    days = (_due_on(loop, timezone) - today).days
    if loop.on is None:
        return "ongoing" if days <= 0 else None
    if days > _SOON_DAYS:
        return None
    if days in _NEAR_DAYS:
        return _NEAR_DAYS[days]
    return f"that is in {days} days" if days > 0 else f"that was {-days} days ago"
