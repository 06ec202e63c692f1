"""What her answer does besides speak: it sets and cancels reminders, and picks what to write about.

A promise and its deed are in the one answer, and are stored in the one commit.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from openher_contracts.bus.prompt_context import PromptContext
from openher_contracts.reminders import MAX_REMINDER_CHARACTERS, MAX_REMINDERS, NewReminder
from openher_language.reminders import USUAL_TIME, reminder_in

TAGS = "remind|cancel|about"
_DEED = re.compile(
    rf"<(?P<tag>{TAGS})(?P<attributes> [^<>\n]{{0,100}})?>(?P<text>[^<]*)(?:</(?P=tag)>)?",
    re.IGNORECASE,
)
_MOMENT = re.compile(r"(\d{4})-(\d\d?)-(\d\d?)(?:[ T]+(\d\d?):(\d\d) ?([ap]m)?)?", re.IGNORECASE)
_NUMBER = re.compile(r"\d{1,3}")
_MAX_AT_ONCE = 10
_LONG_PAST = timedelta(days=1)


class Deeds(NamedTuple):
    reminders: tuple[NewReminder, ...] = ()
    cancelled: tuple[str, ...] = ()  # the ids of reminders
    raised: tuple[str, ...] = ()  # the keys of subjects
    is_silent: bool = False  # she chose not to write first


def without_deeds(answer: str) -> str:
    return _DEED.sub("", answer) if "<" in answer else answer


def of_reply(answer: str, context: PromptContext, now: datetime) -> Deeds:
    """With no tag of hers, a plain request for a reminder is still met: she may have said yes."""
    pending = context.pending_reminders
    numbers = [int(each) for deed in _deeds(answer, "cancel") for each in _NUMBER.findall(deed[0])]
    cancelled = tuple(pending[number - 1].id for number in numbers if 0 < number <= len(pending))
    reminders = tuple(_reminders(answer, context, now))[:_MAX_AT_ONCE]
    if not (reminders or cancelled):
        reminders = plainly_asked(context)
    return Deeds(reminders, cancelled)


def of_outreach(answer: str, context: PromptContext) -> Deeds:
    """If she does not say which subject she took, all are retired, so that none comes twice."""
    keys = tuple(each.key for each in context.subjects)
    choice = next((deed["text"].strip().lower() for deed in _deeds(answer, "about")), "")
    if choice == "none":
        return Deeds(raised=keys, is_silent=True)
    if numbers := [int(each) for each in _NUMBER.findall(choice)]:
        keys = tuple(key for number, key in enumerate(keys, 1) if number in numbers)
    return Deeds(raised=keys)


def has_room(context: PromptContext) -> bool:
    return len(context.pending_reminders) + context.later_reminders < MAX_REMINDERS


def plainly_asked(context: PromptContext) -> tuple[NewReminder, ...]:
    """The reminders that a rule can read in their messages, unless one is set for that time."""
    zone = ZoneInfo(context.timezone or "UTC")
    taken = {each.at for each in context.pending_reminders}
    found = (reminder_in(each.text, each.at.astimezone(zone)) for each in context.unanswered)
    return tuple(
        NewReminder(text=text[:MAX_REMINDER_CHARACTERS], at=at)
        for text, at in filter(None, found)
        if at not in taken
        and has_room(context)
        and any(map(str.isalnum, text[:MAX_REMINDER_CHARACTERS]))
    )[:_MAX_AT_ONCE]


def _deeds(answer: str, tag: str) -> list[re.Match[str]]:
    return [deed for deed in _DEED.finditer(answer) if deed["tag"].lower() == tag]


def _reminders(answer: str, context: PromptContext, now: datetime) -> Iterator[NewReminder]:
    """A time that has only just passed is due at once. An older one is the model's slip."""
    for deed in _deeds(answer, "remind"):
        if found := _MOMENT.search(deed["attributes"] or ""):
            with suppress(ValueError, OverflowError):
                at = _moment(found).replace(tzinfo=ZoneInfo(context.timezone or "UTC"))
                if now - at < _LONG_PAST and at.year < now.year + 100:
                    yield NewReminder(text=deed["text"].strip()[:MAX_REMINDER_CHARACTERS], at=at)


def _moment(found: re.Match[str]) -> datetime:
    year, month, day, hour, minute, half = found.groups()
    date = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}")
    if hour is None:
        return datetime.combine(date, USUAL_TIME)
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    return date.replace(hour=hours, minute=int(minute))
