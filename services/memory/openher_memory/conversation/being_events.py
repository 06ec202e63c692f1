"""The being events that a change to a conversation gives rise to. Pure."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from openher_contracts import being_events as public
from openher_contracts.base import digest
from openher_contracts.being_events import BeingEvent
from openher_contracts.bus.events import TurnStored
from openher_memory.conversation.state import Conversation, StoredMessage


def _envelope(pseudonym: str, at: datetime, *cause: str) -> dict[str, Any]:
    return {"id": digest(pseudonym, *cause), "subject": pseudonym, "time": at}


def of_turn(conversation: Conversation, event: TurnStored) -> list[BeingEvent]:
    turn, state = event.turn, event.state
    if turn.generation != conversation.generation:
        return []

    def about(topic: str) -> dict[str, Any]:
        return _envelope(conversation.pseudonym, event.at, turn.id, topic)

    reply = public.Reply(turn=turn.number, messages=len(turn.reply_to), modality=event.modality)
    mood = public.Mood(turn=turn.number, signals=state.signals, drives=state.drives)
    news: list[BeingEvent] = [public.SignalsChanged(**about("signals"), data=mood)]
    if turn.is_outreach:
        return [public.OutreachSent(**about("reply"), data=reply), *news]
    bond = public.Bond(turn=turn.number, relationship=state.relationship)
    news.append(public.RelationshipChanged(**about("relationship"), data=bond))
    if event.shifted:
        news.append(public.PhaseShifted(**about("phase"), data=mood))
    return [public.TurnCompleted(**about("reply"), data=reply), *news]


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
