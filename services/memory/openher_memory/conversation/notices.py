"""Notices in the transcript: the gateway's, and the reminders that she is an AI."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from openher_contracts.base import digest
from openher_contracts.notices import Language, Notice, NoticeKind, notice
from openher_memory.conversation.state import Conversation, StoredMessage

_A_NEW_CONVERSATION = timedelta(hours=1)
_REMIND_EVERY = timedelta(hours=2)


def reminder(conversation: Conversation, at: datetime, language: Language) -> Notice | None:
    if (
        conversation.reminded_at is None
        or conversation.heard_at is None
        or abs(at - conversation.heard_at) > _A_NEW_CONVERSATION
    ):
        return notice("ai", language)
    return (
        notice("break", language) if abs(at - conversation.reminded_at) >= _REMIND_EVERY else None
    )


def notice_id(cause: str, kind: NoticeKind) -> str:
    return f"notice-{digest(cause, kind)}"


def ids_raised_by(cause: str) -> list[str]:
    """The ids that notices would have which tell of what that message said."""
    return [notice_id(cause, "crisis"), notice_id(cause, "not_human")]


def with_notices(
    conversation: Conversation, notices: Sequence[Notice], cause: str, at: datetime
) -> tuple[Conversation, list[StoredMessage]]:
    entries = [
        StoredMessage(
            seq=seq,
            id=notice_id(cause, each.kind),
            role="notice",
            text=each.text,
            notice=each.kind,
            at=at,
        )
        for seq, each in enumerate(notices, conversation.seq + 1)
    ]
    if any(each.kind in ("ai", "break") for each in notices):
        conversation = conversation.but(reminded_at=at)
    return conversation.but(seq=conversation.seq + len(entries)), entries
