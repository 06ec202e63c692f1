"""What her answer does besides speak: it sets and cancels reminders, and picks what to write about.

A promise and its deed are in the one answer, and are stored in the one commit.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

import structlog
from pydantic import ValidationError

from openher_actor.reply.parser import TAG_NAMES, parse, without_thoughts
from openher_contracts.bus.prompt_context import PromptContext
from openher_contracts.messages import MAX_NOTE_CHARACTERS
from openher_contracts.reminders import (
    FURTHEST,
    MAX_REMINDERS,
    NewReminder,
)
from openher_language.dates import local_date, zone_named
from openher_language.reminders import USUAL_TIME, reminder_in
from openher_language.scripts import UNSPACED

TAGS = "reminder|remind|cancel|about"
_DEED = re.compile(
    rf"<(?P<tag>{TAGS})(?P<attributes> [^<>\n]{{0,100}})?>(?P<text>.*?)"
    rf"(?:</(?P=tag)>|(?=</?(?:{TAGS}|{TAG_NAMES})\b)|(?P<unfinished>\Z))",
    re.IGNORECASE | re.DOTALL,
)
_MOMENT = re.compile(r"(\d{4})-(\d\d?)-(\d\d?)(?:[ T]+(\d\d?):(\d\d) ?([ap]m)?)?", re.IGNORECASE)
_NUMBERS = re.compile(r"\W*\d{1,3}(?:(?:, ?| and | & )\d{1,3}\b(?= and | &|\W*$|,))*")
_WORD = re.compile(r"\w{3,}")
_UNSPACED_PAIR = re.compile(f"(?=([{UNSPACED}]{{2}}))")
_LONG_PAST = timedelta(days=1)

log = structlog.get_logger()


class Deeds(NamedTuple):
    reminders: tuple[NewReminder, ...] = ()
    marks: tuple[str, ...] = ()  # lines that tell the user what her words do not
    cancelled: tuple[str, ...] = ()  # the ids of reminders
    raised: tuple[str, ...] = ()  # the keys of subjects
    is_silent: bool = False  # she chose not to write first

    def with_marks(self, words: str) -> str:
        return "\n".join(filter(None, [words, *self.marks]))


def without_deeds(answer: str) -> str:
    return _DEED.sub("", answer) if "<" in answer else answer


def of_reply(answer: str, context: PromptContext, now: datetime, *, is_whole: bool) -> Deeds:
    """With no tag of hers, a plain request for a reminder is still met: she may have said yes.

    What she could not do, and what the rule did, is marked under her words in any language.
    """
    cancelled, unknown = _cancellations(answer, context)
    room = _room(context) + len(cancelled)
    reminders: list[NewReminder] = []
    unmet = []
    for deed in _deeds(answer, "remind"):
        is_finished = is_whole or deed["unfinished"] is None
        reminder = _reminder(deed, context, now) if is_finished else None
        if reminder and len(reminders) < room:
            reminders.append(reminder)
        else:
            unmet.append(deed["text"][:MAX_NOTE_CHARACTERS])
    if not reminders and (asked := plainly_asked(context)):
        reminders += asked
        marks = [_as_set(each, context) for each in asked]
    elif reminders and not parse(without_deeds(answer)).words:
        marks = [_as_set(each, context) for each in reminders]
    else:
        marks = []
    failed = [f"⏰❌ {each}".strip() for each in unmet if not marks]
    failed += [f"⏰❓ {each}" for each in unknown]
    if failed:
        log.warning("reminders not set or cancelled", count=len(failed))
    return Deeds(tuple(reminders), (*marks, *failed), tuple(cancelled))


def of_reminding(words: str, context: PromptContext, *, is_trusted: bool) -> Deeds:
    """A reminder follows her words as it is, unless she can be seen to have said it."""
    unsaid = (
        each.plain for each in context.due_reminders if not (is_trusted and _says(words, each.text))
    )
    return Deeds(marks=tuple(unsaid) if words else ())


def _says(words: str, reminder: str) -> bool:
    """Whether they have one of its two longest words or, in a script with no spaces, any pair."""
    if pairs := _UNSPACED_PAIR.findall(reminder):
        return any(pair in words for pair in pairs)
    longest = sorted(_WORD.findall(reminder.casefold()), key=len, reverse=True)[:2]
    return not {word[:4] for word in longest}.isdisjoint(
        word[:4] for word in _WORD.findall(words.casefold())
    )


def _as_set(reminder: NewReminder, context: PromptContext) -> str:
    at = reminder.at.astimezone(zone_named(context.timezone))
    return f"{reminder.plain} · {at:%Y-%m-%d %H:%M}{'' if context.timezone else ' UTC'}"


def _cancellations(answer: str, context: PromptContext) -> tuple[list[str], list[str]]:
    """The ids of the reminders that she names, by number or by text, and any names of none."""
    ids = []
    unknown = []
    for deed in _deeds(answer, "cancel"):
        name = deed["text"].strip()[:MAX_NOTE_CHARACTERS]
        pending = context.pending_reminders
        named = [each.id for each in pending if name.casefold() == each.text.casefold()] or [
            each.id for number, each in enumerate(pending, 1) if number in _numbers(name)
        ]
        ids += named
        unknown += [] if named else [name]
    return ids, unknown


def of_outreach(answer: str, context: PromptContext, now: datetime) -> Deeds:
    """Retire the subject that she took. If she wrote without saying which, retire them all.

    A remark gets one chance, and a plan for today would have her asked again, so those go anyway.
    """
    choice = next((deed["text"].strip().lower() for deed in _deeds(answer, "about")), "")
    is_silent = choice == "none"
    taken = _numbers(choice) or ([] if is_silent else range(1, len(context.subjects) + 1))
    today = local_date(now, context.timezone)
    raised = tuple(
        each.key
        for number, each in enumerate(context.subjects, 1)
        if number in taken
        or each.kind == "remark"
        or (each.kind == "plan" and each.note.on == today)
    )
    return Deeds(raised=raised, is_silent=is_silent)


def has_room(context: PromptContext) -> bool:
    return _room(context) > 0


def plainly_asked(context: PromptContext) -> tuple[NewReminder, ...]:
    """The reminders that a rule can read in their messages. In a crisis it reads none."""
    if context.in_crisis or "risk" in context.cues:
        return ()
    zone = zone_named(context.timezone)
    asked = []
    for message in context.unanswered:
        if found := reminder_in(message.text, message.at.astimezone(zone)):
            text, at = found
            with suppress(ValidationError):  # it says nothing
                asked.append(NewReminder(text=text[:MAX_NOTE_CHARACTERS], at=at))
    return tuple(asked[: _room(context)])


def _room(context: PromptContext) -> int:
    return max(MAX_REMINDERS - len(context.pending_reminders) - context.later_reminders, 0)


def _deeds(answer: str, tag: str) -> list[re.Match[str]]:
    """What she only thinks of doing is not done."""
    found = _DEED.finditer(without_thoughts(answer))
    return [deed for deed in found if deed["tag"].lower().startswith(tag)]


def _numbers(text: str) -> list[int]:
    """Those that it starts with. In "1. dentist, 3 May" only the first names anything."""
    found = _NUMBERS.match(text)
    return [int(each) for each in re.findall(r"\d+", found[0])] if found else []


def _reminder(deed: re.Match[str], context: PromptContext, now: datetime) -> NewReminder | None:
    """A time that has only just passed is due at once. An older one is the model's slip."""
    if found := _MOMENT.search(deed["attributes"] or ""):
        with suppress(ValueError, OverflowError):
            at = _moment(found).replace(tzinfo=zone_named(context.timezone))
            if -_LONG_PAST < at - now < FURTHEST:
                return NewReminder(text=deed["text"].strip()[:MAX_NOTE_CHARACTERS], at=at)
    return None


def _moment(found: re.Match[str]) -> datetime:
    year, month, day, hour, minute, half = found.groups()
    date = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}")
    if hour is None:
        return datetime.combine(date, USUAL_TIME)
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    return date + timedelta(hours=hours, minutes=int(minute))
