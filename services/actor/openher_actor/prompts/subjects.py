"""Notes on what she may bring up, and on why she is writing when nobody has written to her."""

from collections.abc import Iterator
from datetime import date

from openher_actor.prompts.moment import clock_time, day, local
from openher_actor.prompts.quoting import quoted
from openher_actor.reply.checks import is_leaving
from openher_actor.reply.deeds import has_room
from openher_contracts.bus.events import TurnFelt
from openher_contracts.bus.prompt_context import PromptContext, Subject

_NEAR_DAYS = {-1: "that was yesterday", 0: "that is today", 1: "that is tomorrow"}
_UNASKED = (
    "There is no new message. Write in the language that you last used together. Whatever your "
    "mood, do not mention their silence, an unanswered message, waiting or loneliness."
)
_HOW_TO_CHOOSE = """\
Choose the one that a good friend would, and put its number before your message, as in \
<about>1</about>. Send one short message that they will be glad of, and ask only if it calls for \
a question. Of something painful, only show that you care. Never choose an old quarrel, what \
they wished you to drop, or what you have asked already. If they want quiet, said that they \
would be away or busy now, or nothing here is worth a message, answer only <about>none</about>."""
_OWN_DAY = "Something small from your own day."
_THINKING_OF_THEM = "That you are thinking of them, with what they are going through."


def fit_for_a_reply(event: TurnFelt) -> list[Subject]:
    """A goodbye or a heavy moment is no time to change the subject."""
    context = event.context
    if context.in_crisis or is_leaving(context) or event.gravity == "low":
        return []
    if event.gravity:
        today = local(event.at, context.timezone).date()
        return [each for each in context.subjects if each.kind == "plan" and each.note.on == today]
    return list(context.subjects)


def for_a_reply(event: TurnFelt) -> Iterator[str]:
    if subjects := fit_for_a_reply(event):
        yield "If the moment is right for it, bring up one of these:"
    for subject in subjects:
        yield f"- {describe(subject, event)}"
    yield from _pending_reminders(event.context)


def for_an_outreach(event: TurnFelt) -> Iterator[str]:
    choices = [describe(each, event) for each in event.context.subjects]
    has_written_first = [each.role for each in event.context.history[-2:]] == ["being", "being"]
    choices.append(_THINKING_OF_THEM if event.gravity and not has_written_first else _OWN_DAY)
    yield f"They came to mind, and you are writing first. {_UNASKED} You could write about:"
    for number, choice in enumerate(choices, 1):
        yield f"{number}. {choice}"
    yield _HOW_TO_CHOOSE


def for_a_reminder(event: TurnFelt) -> Iterator[str]:
    context = event.context
    yield f"{_UNASKED} It is time for what you promised them. Say it clearly, in your voice:"
    for reminder in context.due_reminders:
        yield f"- {quoted(reminder.text)}, set for {clock_time(reminder.at, context.timezone)}"


def describe(subject: Subject, event: TurnFelt) -> str:
    note = subject.note
    zone = event.context.timezone
    told = day(local(note.at, zone))
    when = timing(note.on, local(event.at, zone).date())
    if subject.kind == "news":
        return (
            f"Your own news. On {told} it stood at {quoted(note.text)}. Time has passed since: "
            "decide what has come of it, a small step or a setback, in keeping with all you said."
        )
    if subject.kind == "remark":
        return (
            f"On {told} they said {quoted(note.text)}"
            if note.is_quote
            else f"From {told}: {quoted(note.text)}"
        )
    text = f"On {told} they said {quoted(note.text)}" if note.is_quote else quoted(note.text)
    return f"{text} ({when})" if note.on or note.is_quote else f"{text} (as of {told})"


def timing(on: date | None, today: date) -> str:
    if on is None:
        return "ongoing"
    days = (on - today).days
    if days in _NEAR_DAYS:
        return _NEAR_DAYS[days]
    return f"that is in {days} days" if days > 0 else f"that was {-days} days ago"


def _pending_reminders(context: PromptContext) -> Iterator[str]:
    if context.pending_reminders:
        yield "Reminders that are set already, and will be sent by themselves:"
    for number, reminder in enumerate(context.pending_reminders, 1):
        yield f"{number}. {quoted(reminder.text)}, {clock_time(reminder.at, context.timezone)}"
    if context.later_reminders:
        yield f"And {context.later_reminders} later ones, which only they can cancel, in the app."
    if not has_room(context):
        yield "That is as many as there can be, so you can set no other."
