"""Chooses and words what a search has found, for a prompt. Pure."""

from collections.abc import Sequence

from openher_contracts.bus.prompt_context import PromptMessage
from openher_contracts.messages import clip, size
from openher_language.dates import local_date
from openher_language.sentences import sentences_of
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived import budget
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.view import is_of_them
from openher_memory.derived.search.terms import content_words, plain_words, stems_of
from openher_models.encoder import READ_BYTES

_FACTS_BYTES = 850
_MESSAGES = 5
_MESSAGES_UNASKED = 2
_FEWEST_WORDS = 4
_MESSAGES_BYTES = 1000  # which the first may pass
_MESSAGE_OVERHEAD_BYTES = 45  # its date
_PASSAGE_BYTES = 450
_PIECE_CHARACTERS = 240  # of a sentence that runs on


def is_worth_recalling(fact: Fact, *, is_near: bool) -> bool:
    """What is over comes back only when it is spoken of. A thread of hers is told whole anew."""
    if fact.is_wish or (fact.kind == "hers" and fact.replaced_by):
        return False
    return is_near or is_of_them(fact)


def facts(found: Sequence[Fact], timezone: str | None) -> list[str]:
    lines: list[str] = []
    room = _FACTS_BYTES
    for fact in found:
        line = _with_remarks(fact, timezone)
        room -= size(line)
        if room < 0 and lines:
            break
        lines.append(line)
    return lines


def _with_remarks(fact: Fact, timezone: str | None) -> str:
    """A fact that simply holds needs no date."""
    told = f"{local_date(fact.at, timezone):%A %-d %B %Y}"
    remarks = []
    if fact.kind == "hers":
        remarks.append(f"your own life, as of {told}")
    elif fact.kind == "episode":
        remarks.append(f"between you, on {told}")
    elif fact.replaced_by:
        remarks.append(f"since updated; said {told}")
    elif fact.closed:
        remarks.append(f"over now; said {told}")
    if fact.on:
        remarks.append(f"on {fact.on:%A %-d %B %Y}")
    text = f"They said: {fact.text}" if fact.note().is_quote else fact.text
    return f"{text} ({'; '.join(remarks)})" if remarks else text


def messages(
    found: Sequence[StoredMessage], query: str, past_facts: Sequence[Fact], *, is_asked: bool
) -> list[PromptMessage]:
    """The first few, each with the facts among `past_facts` that it told.

    Unless she `is_asked`, small talk is left out: short lines all look alike to an encoder.
    """
    by_words = {tuple(plain_words(each.text)): each for each in reversed(found)}
    by_words.pop(tuple(plain_words(query)), None)
    distinct = [each for each in found if by_words.get(tuple(plain_words(each.text))) is each]
    if not is_asked:
        distinct = [each for each in distinct if _says_something(each, query)][:_MESSAGES_UNASKED]
    chosen: list[PromptMessage] = []
    room = _MESSAGES_BYTES
    for message in distinct[:_MESSAGES]:
        changed = tuple(fact.text for fact in past_facts if message.id in fact.sources)[:2]
        text = passage(message.text, query)
        room -= size(text + "".join(changed)) + _MESSAGE_OVERHEAD_BYTES
        if room < 0 and chosen:
            break
        chosen.append(budget.clipped(message, 0).but(text=text, monologue="", changed=changed))
    return chosen


def _says_something(message: StoredMessage, query: str) -> bool:
    if stems_of(message.text) & stems_of(query):
        return True
    return message.role == "user" and len(content_words(message.text)) >= _FEWEST_WORDS


def is_cut_from(shown: str, whole: str, query: str) -> bool:
    """Whether the part of a message that the history leaves out bears on the query."""
    return shown != whole and bool(stems_of(query) & stems_of(whole) - stems_of(shown))


def passage(text: str, query: str) -> str:
    """The stretch of a long text that has most of the query's words, the rarer counting for more.

    With none of them it was found by its meaning, so she gets all that the encoder read.
    """
    if size(text) <= _PASSAGE_BYTES:
        return text
    pieces = [
        sentence[start : start + _PIECE_CHARACTERS]
        for sentence in sentences_of(text)
        for start in range(0, len(sentence), _PIECE_CHARACTERS)
    ]
    wanted = stems_of(query)
    held = [wanted & stems_of(piece) for piece in pieces]
    if not any(held):
        return clip(text, READ_BYTES)
    rarity = {stem: 1 / max(sum(stem in each for each in held), 1) for stem in wanted}
    first = max(range(len(pieces)), key=lambda index: sum(rarity[stem] for stem in held[index]))
    end = first + 1
    for _ in pieces:  # it grows on either side in turn, while it fits
        before = (first, end)
        if end < len(pieces) and size("".join(pieces[first : end + 1])) <= _PASSAGE_BYTES:
            end += 1
        if first > 0 and size("".join(pieces[first - 1 : end])) <= _PASSAGE_BYTES:
            first -= 1
        if (first, end) == before:
            break
    opening = "… " if first > 0 else ""
    closing = " …" if end < len(pieces) else ""
    return opening + "".join(pieces[first:end]).strip() + closing
