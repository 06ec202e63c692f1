"""Tells a new message from a retry or a redelivery, and says what its sender is to hear. Pure.

A retry is the user sending a message again, and gives a failed turn another try. A redelivery is
the bus delivering the same event again, and changes nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

from openher_contracts.bus.events import TurnReceived
from openher_contracts.frames import ServerFrame, Typing
from openher_memory.conversation import being_events
from openher_memory.conversation.errors import ALREADY_EDITED, FORGOTTEN, ID_TAKEN
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation, StoredMessage


class StoredCopy(NamedTuple):
    """What the transcript holds under an arriving message's id. Nothing, if it is new."""

    message: StoredMessage | None = None
    has_reply: bool = False  # and does not wait for another
    notices: Sequence[StoredMessage] = ()  # those that came with it


def is_redelivery(conversation: Conversation, event: TurnReceived, message: StoredMessage) -> bool:
    """Times only tell one sending from another here: which is the later does not matter."""
    return event.at == message.at or event.at in conversation.retries


def is_new_or_retry(conversation: Conversation, event: TurnReceived, stored: StoredCopy) -> bool:
    """Whether the event brings a new message, or retries one that is still owed a reply."""
    message = stored.message
    if message is None:
        return True
    if is_redelivery(conversation, event, message):
        return False
    return conversation.awaits(message.id) or (message.can_be_answered and not stored.has_reply)


def acknowledge(conversation: Conversation, event: TurnReceived, stored: StoredCopy) -> Outcome:
    """Send the message as it is stored, or why it gets no reply."""
    notices = [each for each in stored.notices if each.kept]
    return Outcome(
        conversation,
        frames=_frames(conversation, event, stored._replace(notices=notices)),
        being_events=being_events.of_notices(conversation, notices),
        turn=conversation.turn_to_start,
    )


def _frames(
    conversation: Conversation, event: TurnReceived, stored: StoredCopy
) -> list[ServerFrame]:
    message = stored.message
    if message is None:  # an edit, whose original had gone
        return [ALREADY_EDITED.but(id=event.id)]
    if conversation.awaits(message.id):
        # A notice from further back belongs to a try that the gateway refused, and was sent then.
        beside = [each for each in stored.notices if each.seq >= message.seq - 1]
        in_order = sorted([message, *beside], key=lambda each: each.seq)
        return [*(each.public() for each in in_order), Typing(active=conversation.typing)]
    if message.deleted and is_redelivery(conversation, event, message):
        return []
    if message.role != "user" or message.imported or message.deleted:
        return [ID_TAKEN.but(id=event.id)]
    if message.hidden and not stored.has_reply:
        return [FORGOTTEN.but(id=event.id)]
    errors = [each for each in conversation.set_aside if each.id == event.id]
    return [message.public(), *errors] if errors else []
