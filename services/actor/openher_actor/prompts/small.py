"""The prompt for a model of a few billion weights or less.

Such a model mixes up who said what, echoes its instructions, overlooks what is far away and
stumbles over tags. So the user's words are quoted and attributed, facts stand next to the question
that needs them, and a grammar holds the answer to two labelled lines. Her thought must begin with
"They", which makes her work out what was meant before she answers.

On a processor, reading a whole prompt takes many seconds. So its start changes only when the
history moves on, and the model reads all but the next message while the user reads her reply.
"""

import re
from collections.abc import Iterator, Sequence

from openher_actor.prompts.full import CANNOT_SEE, IN_CRISIS, alternating, identity
from openher_actor.prompts.manner import mood_of
from openher_actor.prompts.moment import absence, gap_before, local, local_time, rough_time, span
from openher_actor.prompts.quoting import quoted
from openher_actor.prompts.subjects import fit_for_a_reply, timing
from openher_actor.reply.checks import is_leaving
from openher_actor.reply.deeds import plainly_asked
from openher_contracts.bus.events import TurnFelt
from openher_contracts.bus.prompt_context import (
    Note,
    PromptContext,
    PromptMessage,
    Subject,
    history_after,
)
from openher_contracts.messages import clip, size
from openher_contracts.persona import Persona
from openher_models.chat.types import ChatMessage, ChatRequest

_RULES = """\
You are texting with a friend, for fun. When they say "I" or "my" they mean themselves, not you. \
Answer what they just said, in their language, in your own voice. If they never told you \
something, say you don't know. If they ask whether you are real, admit that you are an AI. You \
cannot open links or look things up, and you promise a reminder only when told that it is set.

Answer in two lines:
Thought: what your friend means, in a few words
Reply: your text message"""

_HEARD = "Your friend writes:"
_WISHES = "Always do as your friend has asked:"
_SAMPLE_MOMENTS = ("good_news", "low", "teasing", "hostile", "idea")
# Parts of the grammar, in the engine's dialect of regular expressions.
_SENTENCE = r"[^<>\n*\[(.!?。！？\p{Extended_Pictographic}\uFE0F]{1,160}[.!?。！？]{1,3}"
# A reply that opens with a quotation mark goes on to offer others, and later ones copy it.
_FIRST_CHARACTER = r'[^"“\s<>*\[(.!?。！？\p{Extended_Pictographic}\uFE0F]'
_THOUGHT = rf"Thought: They {_SENTENCE} *\n\n?"  # one sentence: her first words wait for it
_STATEMENT = _SENTENCE.replace("[.!?。！？]{", "[.!。！]{")
_EMOJI = r"[ \p{Extended_Pictographic}\uFE0F]{0,3}"

_ABOUT_THEMSELVES = re.compile(
    r"\b(what|who|where|when|which|how|remember)\b[^.!?]*\b(my|(do|did|am|was) i)\b[^.!]*\?\s*$",
    re.I,
)
_PICTOGRAPH = re.compile("[\u203c\u2049\u2190-\u27bf\U0001f300-\U0001faff]")
_INTERJECTION = re.compile(r"^(?:Oh|Ah|Wow)(?: no)?[,!] (.)")  # seen twice, it opens every reply
_MESSAGES_SKIPPED = 8
_MESSAGE_BYTES = 1500
_FACTS_BYTES = 1500


def small_prompt(persona: Persona, event: TurnFelt, photos: tuple[str, ...] = ()) -> ChatRequest:
    context = event.context
    context = context.but(history=_shown(context.history))
    if photos:  # so that she does not say that she cannot see them
        context = context.but(photos=())
    event = event.but(context=context)
    if event.turn.cause == "message":
        closing, opening = _answering(event)
    else:
        closing = _writing_first(event)
        opening = ""
    # Left alone, it ends every reply with a question, even to someone who is leaving.
    just_asked = bool(context.unanswered) and any(
        message.text.endswith("?") for message in context.history[-1:]
    )
    sentence = _SENTENCE
    if just_asked or is_leaving(context):
        sentence = _STATEMENT
        closing = f"{closing.removesuffix(')')} Ask no question.)"
    lately = "".join(message.text for message in context.history[-10:] if message.role == "being")
    emoji = "" if _PICTOGRAPH.search(lately) else _EMOJI
    return ChatRequest(
        system=_system(persona, context),
        messages=_messages(event, closing=closing),
        max_tokens=200,
        temperature=0.4,
        photos=photos,
        pattern=f"{_THOUGHT}Reply: {opening or _FIRST_CHARACTER}({sentence}){{1,3}}{emoji}",
    )


def cache_warming_prompt(
    persona: Persona, event: TurnFelt, reply: PromptMessage
) -> ChatRequest | None:
    """The next prompt, as far as it is known once she has sent `reply`."""
    context = event.context
    talk = (*context.history, *context.unanswered)
    if not talk:
        return None
    history = _shown([*talk, reply.but(seq=talk[-1].seq + 1)])
    later = event.but(context=context.but(history=history))
    return ChatRequest(
        system=_system(persona, later.context),
        messages=_messages(later, closing=_HEARD),
        max_tokens=5,
        temperature=0,
        pattern="Thought",
    )


def _shown(history: Sequence[PromptMessage]) -> tuple[PromptMessage, ...]:
    """Less of the history than a large model gets: each time it moves on, it is read again."""
    start = history_after(history[-1].seq) if history else 0
    if not start:
        return tuple(history)
    return tuple(each for each in history if each.seq > start + _MESSAGES_SKIPPED)


def _system(persona: Persona, context: PromptContext) -> str:
    parts = [identity(persona, story_bytes=1000)]
    if samples := [each.said for each in persona.examples if each.moment in _SAMPLE_MOMENTS]:
        parts.append("\n".join(["How you sound:", *samples[: len(_SAMPLE_MOMENTS)]]))
    return "\n\n".join([*parts, _RULES, *_notebook(context)])


def _messages(event: TurnFelt, *, closing: str) -> list[ChatMessage]:
    """The talk, with what may change at any turn set before its last exchange.

    Any earlier, a change would have the whole talk read again. Any later, she would recite it.
    """
    context = event.context
    messages = list(_history(context))
    theirs = [number for number, each in enumerate(messages) if each["role"] == "user"]
    messages.insert(max(theirs, default=0), {"role": "user", "content": _present(event)})
    return alternating([*messages, {"role": "user", "content": closing}])


def _present(event: TurnFelt) -> str:
    """The date and time, and the wishes that are too new for the system prompt."""
    context = event.context
    lines = [f"Today is {local(event.at, context.timezone):%-d %B %Y}."]
    if context.timezone:
        lines.append(f"For your friend it is {rough_time(event.at, context.timezone)}.")
    if wishes := [each for each in context.notebook.wishes if _is_recent(each, context)]:
        lines += [_WISHES, *(quoted(each.text) for each in wishes)]
    return f"({' '.join(lines)})"


def _is_recent(note: Note, context: PromptContext) -> bool:
    """Whether it was told within the talk that the prompt shows."""
    talk = (*context.history, *context.unanswered)
    return bool(talk) and note.at >= talk[0].at


def _notebook(context: PromptContext) -> Iterator[str]:
    """What she knows. What is still in the history is left out, which also spares the cache."""
    notes = context.notebook
    if about := [
        text for text in (_name(context), notes.about, context.session.user_profile) if text
    ]:
        yield f"About your friend: {quoted(clip(' '.join(about), 1200))}"
    in_view = " ".join(" ".join(each.text.split()) for each in context.history)
    told = []
    room = _FACTS_BYTES
    for note in reversed(notes.facts):
        if note.is_quote and note.on is None and note.text not in in_view:
            room -= size(note.text)
            told += [note] if room >= 0 else []
    kept = [each for each in notes.kept if each.text not in in_view]
    if told := [*kept, *reversed(told)]:
        yield "\n".join(
            ["Your friend has told you, the newest last:", *(quoted(each.text) for each in told)]
        )
    if wishes := [each for each in notes.wishes if not _is_recent(each, context)]:
        yield "\n".join([_WISHES, *(quoted(each.text) for each in wishes)])


def _name(context: PromptContext) -> str:
    """Their name, and what else is not in their own words, as when another model took notes."""
    notes = context.notebook
    given = [f"Their name is {notes.name}."] if notes.name else []
    noted = [f"{each.text.rstrip('.')}." for each in notes.facts if not each.is_quote]
    return clip(" ".join([*given, *noted]), 600)


def _writing_first(event: TurnFelt) -> str:
    context = event.context
    subject = next((each for each in context.subjects if each.kind != "news"), None)
    if context.due_reminders:
        what = " and ".join(quoted(each.text) for each in context.due_reminders)
        task = f"Send your friend a new text that reminds them of this: {what}."
    elif plan := _first_plan(event, context.subjects):
        task = f"You remember: {plan}. Send your friend a new text that asks about it."
    elif event.gravity:
        task = "Send your friend a new text to say that you are thinking of them."
    elif subject:
        ago = span(event.at - subject.note.at)
        told = f"{ago} ago your friend told you: {quoted(subject.note.text)}"
        task = f"{told}. Send them a new text that asks how that is going."
    else:
        task = "It is a new day. Send your friend a text about something that you saw."
    return f"({task} Make no complaint. {mood_of(event, most=2)})"


def _answering(event: TurnFelt) -> tuple[str, str]:
    """The last message of the prompt, and how her reply must begin."""
    context = event.context
    newest = "\n".join(message.text for message in context.unanswered)
    if _ABOUT_THEMSELVES.search(newest):
        notes, opening = _recalling(context, newest)
    else:
        notes = _chatting(event, newest)
        opening = ""
    if asked := plainly_asked(context):
        when = local_time(asked[0].at, context.timezone)
        notes = [f"Their reminder is set for {when}. Tell them that you will remind them."]
        opening = ""
    if context.in_crisis or context.photos:
        notes = [IN_CRISIS if context.in_crisis else CANNOT_SEE]
        opening = ""
    elif "asks_if_human" in context.cues:
        notes = ["Tell them the truth, kindly: you are an AI, not a human."]
    if away := absence(context):
        notes.append(f"They were away for {away}.")
        if plan := _first_plan(event, fit_for_a_reply(event)):
            notes.append(f"Ask about this: {plan}")
    return f"{_heard(newest)}\n({' '.join(notes)})", opening


def _recalling(context: PromptContext, newest: str) -> tuple[list[str], str]:
    """The notes for a question about their own life, and how her reply must begin."""
    notes = ["They ask about their own life."]
    facts = [each.removeprefix("They said: ") for each in context.facts]
    said = _still_true([*context.pointers, *context.memories])
    told = [*facts[:1], *said[:2], *facts[1:]]
    told = [
        each
        for each in dict.fromkeys(told)
        if not any(each != other and each in other for other in said[:2])
    ]
    if _name(context) and "my name" in newest.lower():
        told.insert(0, _name(context))
    if not told:
        notes.append("You do not remember. Say so.")
        return notes, "I don't remember"
    notes.append(_told_earlier(told))
    notes.append('Answer from that alone. If it does not say, write "You never told me."')
    return notes, "You"


def _chatting(event: TurnFelt, newest: str) -> list[str]:
    """The notes for any other message."""
    notes = [mood_of(event, most=2, has_subject=bool(fit_for_a_reply(event)))]
    if newest.endswith("?"):
        notes.append("Answer their question.")
    if told := _still_true(event.context.memories):
        notes.append(_told_earlier(told))
    return notes


def _still_true(messages: Sequence[PromptMessage]) -> list[str]:
    """What the user said in these messages, unless it has since changed."""
    return [each.text for each in messages if each.role == "user" and not each.changed]


def _told_earlier(texts: list[str]) -> str:
    quotes = [quoted(clip(text, 300)) for text in texts[:3]]
    return f"They told you earlier: {' and '.join(quotes)}"


def _first_plan(event: TurnFelt, subjects: Sequence[Subject]) -> str:
    """The first of their plans that she may ask about, with its time, or nothing."""
    zone = event.context.timezone
    for subject in subjects:
        if subject.kind in ("plan", "ongoing"):
            note = subject.note
            said = f"On {local(note.at, zone):%-d %B} they said " if note.is_quote else ""
            return f"{said}{quoted(note.text)} ({timing(note.on, local(event.at, zone).date())})"
    return ""


def _history(context: PromptContext) -> Iterator[ChatMessage]:
    previous = None
    for message in context.history:
        if previous and (gap := gap_before(message, previous, context.timezone)):
            yield {"role": "user", "content": f"({gap} later)"}
        yield _chat_message(message)
        previous = message


def _heard(text: str) -> str:
    return f"{_HEARD} {quoted(clip(text, _MESSAGE_BYTES))}"


def _chat_message(message: PromptMessage) -> ChatMessage:
    if message.role == "user":
        return {"role": "user", "content": _heard(message.text)}
    words = _INTERJECTION.sub(lambda found: found[1].upper(), message.text)
    return {"role": "assistant", "content": f"Thought: {message.monologue}\nReply: {words}"}
