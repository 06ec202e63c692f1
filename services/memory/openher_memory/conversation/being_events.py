"""The being events that a change to a conversation gives rise to. Pure."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from openher_contracts import being_events as public
from openher_contracts.base import digest
from openher_contracts.being_events import BeingEvent
from openher_contracts.bus.events import TurnStored
from openher_memory.conversation.state import Conversation, StoredMessage


def _envelope(pseudonym: str, at: datetime, *about: str) -> dict[str, Any]:
    """The id follows from what the event is about, so that a repeat counts as the same event."""
    return {"id": digest(pseudonym, *about), "subject": pseudonym, "time": at}


def of_turn(conversation: Conversation, event: TurnStored) -> list[BeingEvent]:
    turn = event.turn
    state = event.state
    if turn.generation != conversation.generation:  # they have since started over
        return []

    def about(topic: str) -> dict[str, Any]:
        return _envelope(conversation.pseudonym, event.at, turn.id, topic)

    reply = public.Reply(turn=turn.number, messages=len(turn.reply_to), modality=event.modality)
    mood = public.Mood(turn=turn.number, signals=state.signals, drives=state.drives)
    changes: list[BeingEvent] = [public.SignalsChanged(**about("signals"), data=mood)]
    if turn.cause == "outreach":
        return [public.OutreachSent(**about("reply"), data=reply), *changes]
    if turn.cause == "reminder":
        return [of_reminder(conversation, turn.id, event.at), *changes]
    bond = public.Bond(turn=turn.number, relationship=state.relationship)
    changes.append(public.RelationshipChanged(**about("relationship"), data=bond))
    if event.shifted:
        changes.append(public.PhaseShifted(**about("phase"), data=mood))
    return [public.TurnCompleted(**about("reply"), data=reply), *changes]


def of_reminder(conversation: Conversation, message_id: str, at: datetime) -> BeingEvent:
    return public.ReminderSent(**_envelope(conversation.pseudonym, at, message_id, "reminder"))


def of_notices(conversation: Conversation, messages: Sequence[StoredMessage]) -> list[BeingEvent]:
    return [
        public.SafetyReferred(**_envelope(conversation.pseudonym, each.at, each.id))
        for each in messages
        if each.notice == "crisis"
    ]


def of_erasure(conversation: Conversation) -> list[BeingEvent]:
    return [
        public.Erased(**_envelope(pseudonym, conversation.began_at, "erased"))
        for pseudonym in conversation.erased
        if conversation.began_at
    ]
