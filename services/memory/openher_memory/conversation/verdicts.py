"""What the critic's verdict does to a turn that opened on the reflex's guess. Pure.

Until she speaks, her draft is kept only if the verdict would give much the same prompt. Whenever
it comes before the next turn opens, the relationship and what she learns are taken from it.
"""

from datetime import datetime
from typing import NamedTuple

from openher_contracts.bus.commands import Reconsidered
from openher_contracts.bus.events import Turn
from openher_contracts.frames import State
from openher_contracts.vocabulary import Cue, Reading, Relationship
from openher_memory.conversation.blending import blend
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.relationship import moved
from openher_memory.conversation.state import Conversation, StoredMessage
from openher_memory.conversation.turn_taking import MAX_WAITING, open_turn_if_ready, proceed

TOLERANCE = 0.15  # the most that a signal may move under a draft that is kept
_IN_THE_PROMPT: frozenset[Cue] = frozenset(
    ["leaving", "asks_if_human", "wants_voice", "wants_photo"]
)


class Amendment(NamedTuple):
    """A try at a turn, as the verdict has it."""

    turn: Turn
    reading: Reading
    relationship: Relationship


def _amendment(turn: Turn, reading: Reading, before: Relationship) -> Amendment:
    return Amendment(turn, reading, moved(before, reading, is_return=turn.is_return))


def note(conversation: Conversation, id: str, reading: Reading, *, settled: bool) -> Conversation:
    """Keep a reading, even if its message is still to come.

    That of a `settled` message, which waits for no reply, can only correct her last turn.
    """
    if id in conversation.unjudged:
        unjudged = tuple(each for each in conversation.unjudged if each != id)
        conversation = conversation.but(unjudged=unjudged)
    last = conversation.last
    if last and id in last.readings and _overrules(reading, last.readings[id]):
        conversation = conversation.but(last=last.but(readings=last.readings | {id: reading}))
    known = conversation.readings.get(id)
    if settled or (known and not _overrules(reading, known)):
        return conversation
    waiting = {each.id for each in conversation.waiting}
    early = [key for key in conversation.readings if key not in waiting]
    readings = conversation.readings_without(early[:-MAX_WAITING])
    return conversation.but(readings=readings | {id: reading})


def _overrules(new: Reading, old: Reading) -> bool:
    return (old.source, new.source) == ("reflex", "model")


# While the turn is open


def of_open_turn(conversation: Conversation) -> Amendment | None:
    """The open turn by today's readings, if they are not those that it holds."""
    opened = conversation.open
    if opened is None or opened.turn.cause != "message":
        return None
    messages = [each for each in conversation.waiting if each.id in opened.turn.reply_to]
    reading = blend(messages, conversation.readings)
    if reading == opened.reading:
        return None
    return _amendment(opened.turn, reading, conversation.relationship_before_turn)


def changes_prompt(guess: Reading, verdict: Reading) -> bool:
    """A helpline once given stays in her prompt, and days recalled in vain do no harm."""
    return (
        bool((guess.cues ^ verdict.cues) & _IN_THE_PROMPT)
        or "risk" in verdict.cues - guess.cues
        or verdict.days not in (None, guess.days)
    )


def start_again(conversation: Conversation, now: datetime) -> Outcome:
    """Drop her unseen draft, and open another try."""
    return proceed(open_turn_if_ready(conversation.but(open=None), now))


def keep(conversation: Conversation, amendment: Amendment, felt: Reconsidered) -> Outcome:
    """Let her draft stand, in a turn that now holds the verdict."""
    assert conversation.open
    opened = conversation.open.but(
        reading=amendment.reading,
        relationship=amendment.relationship,
        state=felt.state,
        shifted=felt.shifted,
    )
    return Outcome(conversation.but(open=opened))


# After its reply


def of_last_turn(before: Conversation, after: Conversation) -> Amendment | None:
    """Her last turn by a reading that has just been noted, unless another try has followed it."""
    last = after.last
    if last is None or last is before.last or not last.turn or last.turn.attempt != after.attempts:
        return None
    reading = blend(last.answered, last.readings)
    return _amendment(last.turn, reading, last.relationship_before)


def amend_last(
    conversation: Conversation, amendment: Amendment, felt: Reconsidered, reply: StoredMessage
) -> Outcome:
    """Her words stand, but the relationship is as the verdict leaves it."""
    return Outcome(
        conversation.but(relationship=amendment.relationship),
        entries=[reply.but(relationship=amendment.relationship)],
        frames=[State(**dict(felt.state))] if felt.state else [],
    )
