"""What she always has in view, for the cached part of her prompt.

What changes least comes first, and a new note joins the end of its list.
"""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from itertools import groupby

from openher_actor.prompts.moment import day, local
from openher_actor.prompts.quoting import quoted
from openher_contracts.bus.prompt_context import Note, PromptContext


def notebook(context: PromptContext, now: datetime) -> tuple[str, ...]:
    """Its parts: what seldom changes within a day, and what does whenever notes are taken."""
    zone = context.timezone
    today = local(now, zone).date()
    earlier = [each for each in context.notebook.facts if local(each.at, zone).date() != today]
    todays = [each for each in context.notebook.facts if local(each.at, zone).date() == today]
    parts = (_settled(context, earlier, today), _changing(context, todays, today))
    texts = ("\n\n".join("\n".join(lines) for lines in sections) for sections in parts)
    return tuple(filter(None, texts))


def _settled(context: PromptContext, facts: Sequence[Note], today: date) -> Iterator[list[str]]:
    notes = context.notebook
    if notes.name:
        yield [f"Their name is {quoted(notes.name)}."]
    if notes.about:
        yield [f"They describe themselves: {quoted(notes.about)}"]
    if notes.wishes:
        yield [
            "Their standing wishes. Keep these always, over your manner, your habits and any "
            "note. Only what never changes comes before them:",
            *(quoted(each.text) for each in notes.wishes),
        ]
    if notes.kept:
        yield ["They told you to keep in mind:", *(quoted(each.text) for each in notes.kept)]
    if facts:
        yield [
            "What you know of them, by when they told you:",
            *_by_month(facts, context.timezone, today),
        ]


def _changing(context: PromptContext, facts: Sequence[Note], today: date) -> Iterator[list[str]]:
    notes = context.notebook
    zone = context.timezone
    if facts:
        yield ["What they have told you today:", *(_line(each, today) for each in facts)]
    if context.session.user_profile:
        yield [f"Also of them: {quoted(context.session.user_profile)}"]
    if notes.episodes:
        yield [
            "What has happened between you:",
            *(_dated(each, zone, today) for each in notes.episodes),
        ]
    if notes.her_life:
        yield [
            "Your own life, as you have told it. Never contradict it:",
            *(_dated(each, zone, today) for each in notes.her_life),
        ]
    if context.session.episode_summary:
        yield [f"How things stand: {quoted(context.session.episode_summary)}"]


def _by_month(notes: Sequence[Note], zone: str | None, today: date) -> Iterator[str]:
    for _, of_a_month in groupby(notes, key=lambda note: local(note.at, zone).timetuple()[:2]):
        first, *others = of_a_month
        yield f"{local(first.at, zone):%B %Y}:"
        yield from (_line(each, today) for each in (first, *others))


def _dated(note: Note, zone: str | None, today: date) -> str:
    return f"{day(local(note.at, zone))}: {_line(note, today)}"


def _line(note: Note, today: date) -> str:
    text = f"They said {quoted(note.text)}" if note.is_quote else quoted(note.text)
    if note.on is None:
        return text
    return f"{text} ({'its day was ' if note.on < today else 'for '}{day(note.on)})"
