"""Reminders that wait in a conversation. Pure. `reminding.py` sends them."""

from collections.abc import Callable, Collection, Sequence
from datetime import date

from openher_contracts.base import digest
from openher_contracts.bus.events import TurnReplied
from openher_contracts.reminders import MAX_REMINDERS, NewReminder
from openher_language.dates import local_date
from openher_memory.conversation.state import Conversation, OpenTurn, StoredReminder

_MAX_RAISED = 100


def stored(new: NewReminder) -> StoredReminder:
    """The same text at the same moment is the same reminder."""
    text = new.text.strip()
    id = f"reminder-{digest(text, str(new.at.timestamp()))[:16]}"
    return StoredReminder(id=id, text=text, at=new.at)


def add(conversation: Conversation, reminder: StoredReminder) -> Conversation:
    if any(each.id == reminder.id for each in conversation.reminders):
        return conversation
    in_order = sorted((*conversation.reminders, reminder), key=lambda each: each.at)
    return conversation.but(reminders=tuple(in_order))


def without(conversation: Conversation, ids: Collection[str]) -> Conversation:
    """Drop those reminders, and any turn that is about to send one."""
    kept = tuple(each for each in conversation.reminders if each.id not in ids)
    if len(kept) == len(conversation.reminders):
        return conversation
    if conversation.open and any(id in ids for id in conversation.open.reminding):
        conversation = conversation.but(open=None)
    return conversation.but(reminders=kept)


def after_removal(
    conversation: Conversation, is_taken: Callable[[StoredReminder], bool], deleted: set[str]
) -> Conversation:
    """Drop what a removal takes, also among those that are kept in case a reply is taken back."""

    def remaining(reminders: Sequence[StoredReminder]) -> tuple[StoredReminder, ...]:
        return tuple(
            each.but(sources=tuple(id for id in each.sources if id not in deleted))
            for each in reminders
            if not is_taken(each)
        )

    if last := conversation.last:
        conversation = conversation.but(last=last.but(cancelled=remaining(last.cancelled)))
    if (redo := conversation.redo) and redo.undoes:
        undoes = redo.undoes.but(cancelled=remaining(redo.undoes.cancelled))
        conversation = conversation.but(redo=redo.but(undoes=undoes))
    return conversation.but(reminders=remaining(conversation.reminders))


def after_reply(conversation: Conversation, opened: OpenTurn, event: TurnReplied) -> Conversation:
    """What her stored message has sent, called off, promised and brought up."""
    conversation = as_sent(
        conversation.but(reminders=conversation.pending_reminders), opened.reminding
    )
    conversation = without(conversation, event.cancelled)
    # She is told when the list is full, and a reply that was under way as it filled may pass that.
    for new in event.reminders[: max(2 * MAX_REMINDERS - len(conversation.reminders), 0)]:
        origin = {
            "sources": event.turn.reply_to,
            "set_by": event.turn.id,
            "seq": conversation.seq + 1,
        }
        conversation = add(conversation, stored(new).but(**origin))
    return with_raised(conversation, event.raised)


def as_sent(conversation: Conversation, ids: Collection[str]) -> Conversation:
    """Drop those reminders. A plan that they were set with has now had its word for the day."""
    sent = [each for each in conversation.reminders if each.id in ids]
    kept = tuple(each for each in conversation.reminders if each.id not in ids)
    return with_raised(conversation.but(reminders=kept), keys_of(sent, conversation.timezone))


def with_raised(conversation: Conversation, keys: Sequence[str]) -> Conversation:
    raised = tuple(dict.fromkeys((*conversation.raised, *keys)))
    return conversation.but(raised=raised[-_MAX_RAISED:])


def keys_of(reminders: Sequence[StoredReminder], timezone: str | None) -> list[str]:
    return [
        key_of_day(id, local_date(each.at, timezone)) for each in reminders for id in each.sources
    ]


def key_of_day(message_id: str, day: date) -> str:
    """The key of a word, on that day, about what that message told."""
    return digest(message_id, str(day))[:12]
