"""Notices in the transcript: those that services raise, and the reminders that she is an AI."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from openher_contracts.base import digest
from openher_contracts.bus.events import NoticeRaised, TurnPerceived, TurnReceived
from openher_contracts.notices import Notice, NoticeKind, notice
from openher_memory.conversation import being_events
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation, StoredMessage

REMINDERS: tuple[NoticeKind, ...] = ("ai", "break")
ABOUT_A_MESSAGE: tuple[NoticeKind, ...] = ("crisis", "not_human")  # they tell of what it said
OF_A_VERDICT: tuple[NoticeKind, ...] = (*ABOUT_A_MESSAGE, "minor")
_A_NEW_CONVERSATION = timedelta(hours=1)
_REMIND_EVERY = timedelta(hours=2)


def reminder(conversation: Conversation, event: TurnReceived) -> Notice | None:
    """Return the reminder that she is an AI, if one is due before this message."""
    if (
        conversation.reminded_at is None
        or conversation.heard_at is None
        or abs(event.at - conversation.heard_at) > _A_NEW_CONVERSATION
    ):
        return notice("ai", event.language)
    if abs(event.at - conversation.reminded_at) >= _REMIND_EVERY:
        return notice("break", event.language)
    return None


def notice_id(message_id: str, kind: NoticeKind) -> str:
    """A message has at most one notice of each kind, however often it is raised."""
    return f"notice-{digest(message_id, kind)}"


def add(
    conversation: Conversation,
    event: NoticeRaised | TurnPerceived,
    stored: Sequence[StoredMessage] = (),
) -> Outcome:
    """Send notices that come apart from their message, and store those not already `stored`."""
    ids = {each.id for each in stored}
    new = [each for each in event.notices if notice_id(event.id, each.kind) not in ids]
    conversation, entries = append(conversation, new, event.id, event.at)
    return send(conversation, [*stored, *entries])._replace(entries=entries)


def send(conversation: Conversation, stored: Sequence[StoredMessage]) -> Outcome:
    """Tell the user and outside subscribers of stored notices, unless they have been removed."""
    kept = [each for each in stored if each.kept]
    return Outcome(
        conversation,
        frames=[each.public() for each in kept],
        being_events=being_events.of_notices(conversation, kept),
    )


def append(
    conversation: Conversation, notices: Sequence[Notice], message_id: str, at: datetime
) -> tuple[Conversation, list[StoredMessage]]:
    """Give a message's notices the next places in the transcript."""
    if not notices:
        return conversation, []
    entries = [
        StoredMessage(
            seq=seq,
            id=notice_id(message_id, each.kind),
            role="notice",
            text=each.text,
            notice=each.kind,
            at=at,
        )
        for seq, each in enumerate(notices, conversation.seq + 1)
    ]
    if any(each.kind in REMINDERS for each in notices):
        conversation = conversation.but(reminded_at=at)
    return conversation.but(seq=entries[-1].seq), entries
