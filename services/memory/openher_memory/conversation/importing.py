"""Adds history from elsewhere to a conversation. Pure."""

from collections.abc import Sequence
from datetime import datetime

from openher_contracts.frames import Reload
from openher_contracts.memories import PastMessage
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.relationship import from_history
from openher_memory.conversation.revisions import hidden, with_prior
from openher_memory.conversation.state import Conversation, StoredMessage

_MAX_BACKFILLS = 32
_MESSAGES_A_CONVERSATION = 20


def add_history(
    conversation: Conversation, past: Sequence[PastMessage], newest_at: datetime | None
) -> Outcome:
    """Append messages in order of time. `newest_at` is the time of the newest message so far."""
    if not past:
        return Outcome(conversation)
    entries = []
    for seq, each in enumerate(sorted(past, key=lambda each: each.at), conversation.seq + 1):
        entry = StoredMessage(seq=seq, imported=True, timezone=conversation.timezone, **dict(each))
        entries.append(hidden(entry) if each.hidden else entry)
    if newest_at and entries[-1].at < newest_at:
        conversation = _with_backfill(conversation, through=entries[-1].seq)
    imported = conversation.imported + len(entries)
    conversation = conversation.but(seq=entries[-1].seq, imported=imported, last=None)
    conversation = with_prior(conversation, from_history(imported / _MESSAGES_A_CONVERSATION))
    return Outcome(conversation, entries, frames=[Reload()])


def _with_backfill(conversation: Conversation, *, through: int) -> Conversation:
    """Mark the next messages as older than those before them, so that no prompt ends on them."""
    last_after, last_through = conversation.backfill
    if last_through == conversation.seq:
        return conversation.but(backfill=(last_after, through))
    earlier = (*conversation.earlier_backfills, conversation.backfill)
    return conversation.but(
        backfill=(conversation.seq, through), earlier_backfills=earlier[-_MAX_BACKFILLS:]
    )
