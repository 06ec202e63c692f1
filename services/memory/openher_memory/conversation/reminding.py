"""Sends reminders that are due: in her own words if she can, and otherwise as they are. Pure.

A reminder leaves the list in the commit that stores its message, so it is sent exactly once.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from openher_contracts.base import digest
from openher_memory.conversation import being_events, reminders, turn_taking
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation, StoredMessage, StoredReminder

_HER_TIME = timedelta(seconds=60)  # in which to word a reminder, once it is found to be due
_LOOK_AGAIN_AFTER = timedelta(seconds=3)
_AT_ONCE = 5


def next_look(conversation: Conversation, now: datetime) -> datetime | None:
    if not conversation.reminders:
        return None
    first = conversation.reminders[0].at
    return first if first > now else now + _LOOK_AGAIN_AFTER


def due(conversation: Conversation, now: datetime) -> list[StoredReminder]:
    return [each for each in conversation.reminders if each.at <= now][:_AT_ONCE]


def remind(conversation: Conversation, now: datetime) -> Outcome:
    """Open a turn for the reminders that are due, as soon as she is free."""
    ready = due(conversation, now)
    if not ready or conversation.scrubbing:
        return Outcome(conversation)
    is_late = any(each.tried_at and abs(now - each.tried_at) >= _HER_TIME for each in ready)
    if is_late or conversation.failure:
        return send_plainly(conversation, [each.id for each in ready], now)
    if any(each.tried_at is None for each in ready):
        tried = (
            each.but(tried_at=each.tried_at or now) if each in ready else each
            for each in conversation.reminders
        )
        conversation = conversation.but(reminders=tuple(tried))
    if conversation.open and conversation.open.reminding:
        return turn_taking.proceed(conversation)
    if conversation.open or conversation.waiting:
        return Outcome(conversation)
    return turn_taking.open_reminder(conversation, tuple(each.id for each in ready), now)


def send_plainly(conversation: Conversation, ids: Sequence[str], now: datetime) -> Outcome:
    """Store their own text as a message of hers, with no model."""
    text = "\n".join(each.plain for each in conversation.reminders if each.id in ids)
    message = StoredMessage(
        seq=conversation.seq + 1,
        id=digest(*ids, str(conversation.seq)),
        role="being",
        text=text,
        at=now,
        timezone=conversation.timezone,
    )
    conversation = reminders.as_sent(conversation, ids).but(seq=message.seq)
    if conversation.open and conversation.open.reminding:
        conversation = turn_taking.open_turn_if_ready(conversation.but(open=None), now)
    return Outcome(
        conversation,
        entries=[message],
        frames=[message.public()],
        being_events=[being_events.of_reminder(conversation, message.id, now)],
        turn=conversation.turn_to_start,
    )
