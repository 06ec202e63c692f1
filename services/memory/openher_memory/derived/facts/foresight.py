"""Open loops: what the user is waiting for, and when it is time to ask."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import pairwise

from openher_language.dates import local_date, without_times
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.facts.state import Fact
from openher_memory.derived.search.terms import share_a_word

_STALE = timedelta(days=21)
_SOON = timedelta(days=3)


def due_on(loop: Fact, timezone: str | None) -> date:
    """One with no date, such as a project, is worth asking about on any later day."""
    return loop.on or local_date(loop.at, timezone) + timedelta(days=1)


def is_answered(loop: Fact, messages: Sequence[StoredMessage], timezone: str | None) -> bool:
    """Once it is due, they replied to her question about it, or afterwards spoke of it unasked."""
    due, subject = due_on(loop, timezone), without_times(loop.text)
    for before, message in pairwise([None, *messages]):
        if message and message.role == "user" and (day := local_date(message.at, timezone)) >= due:
            asked = (
                before is not None
                and before.role == "being"
                and local_date(before.at, timezone) >= due
                and any(mark in before.text for mark in "?？")
                and share_a_word(before.text, subject)
            )
            if asked or (day > due and share_a_word(message.text, subject)):
                return True
    return False


def is_stale(loop: Fact, today: date, timezone: str | None) -> bool:
    return today - due_on(loop, timezone) > _STALE


def open_loops(
    loops: Sequence[Fact], recent: Sequence[StoredMessage], today: date, timezone: str | None
) -> list[Fact]:
    """Those still to be talked over, the most pressing first."""
    remaining = (
        loop
        for loop in loops
        if not is_stale(loop, today, timezone) and not is_answered(loop, recent, timezone)
    )
    return sorted(
        remaining, key=lambda loop: (loop.on is None, abs(due_on(loop, timezone) - today))
    )


def pending(loops: Sequence[Fact], today: date, timezone: str | None) -> float:
    return min(sum(0.6 if due_on(loop, timezone) <= today else 0.15 for loop in loops), 1.0)


def describe(loops: Sequence[Fact], today: date, timezone: str | None) -> str:
    """Those that are due or nearly so, with their time as of today."""
    lines = []
    for loop in loops:
        days = (due_on(loop, timezone) - today).days
        if loop.on is None:
            timing = "ongoing" if days <= 0 else ""
        elif days > _SOON.days:
            timing = ""
        else:
            named = {-1: "that was yesterday", 0: "that is today", 1: "that is tomorrow"}
            timing = named.get(
                days, f"that is in {days} days" if days > 0 else f"that was {-days} days ago"
            )
        if timing:
            said = f"On {local_date(loop.at, timezone):%-d %B} they said: " * loop.skimmed
            lines.append(f"{said}{loop.text} ({timing})")
    return "\n".join(lines[:3])
