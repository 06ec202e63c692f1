"""The user's changes to a conversation: importing, deleting, taking back and starting over."""

from collections.abc import Sequence
from datetime import datetime

from openher_contracts.base import Epoch
from openher_contracts.frames import Error
from openher_contracts.memories import PastMessage
from openher_contracts.vocabulary import Relationship
from openher_memory.conversation.relationship import from_history
from openher_memory.conversation.state import (
    Conversation,
    LastReply,
    Redaction,
    Redo,
    StoredMessage,
)
from openher_memory.conversation.turn_taking import (
    open_turn_if_ready,
    resumed,
    set_aside,
    without_redo,
)
from openher_runtime.store import Change

FORGOTTEN = Error(code="conflict", message="She was told to forget this message.")
_MAX_LISTED, _MAX_BACKFILLS, _MAX_SERIES = 200, 32, 8


def with_past(
    conversation: Conversation, past: Sequence[PastMessage], newest_at: datetime | None
) -> Change[Conversation]:
    """`newest_at` is the time of the newest message so far."""
    entries = [
        StoredMessage(seq=seq, imported=True, timezone=conversation.timezone, **dict(message))
        for seq, message in enumerate(sorted(past, key=lambda each: each.at), conversation.seq + 1)
    ]
    forgotten = {each.id for each in past if each.hidden}
    entries = [hidden(each) if each.id in forgotten else each for each in entries]
    if not entries:
        return Change(conversation)
    if newest_at and entries[-1].at < newest_at:
        after, through = conversation.backfill
        if through != conversation.seq:
            earlier = (*conversation.earlier_backfills, conversation.backfill)[-_MAX_BACKFILLS:]
            conversation, after = conversation.but(earlier_backfills=earlier), conversation.seq
        conversation = conversation.but(backfill=(after, entries[-1].seq))
    conversation = conversation.but(
        seq=entries[-1].seq, imported=conversation.imported + len(entries), last=None
    )
    return Change(with_prior(conversation, from_history(conversation.imported / 20)), entries)


def with_prior(conversation: Conversation, prior: Relationship) -> Conversation:
    """History from elsewhere gives the relationship its start, and never overrides a lived one."""
    fresh = (
        not conversation.replies
        and prior.relationship_depth > conversation.relationship.relationship_depth
    )
    return conversation.but(relationship=prior) if fresh else conversation


def redacted(
    conversation: Conversation,
    changed: Sequence[StoredMessage],
    *,
    facts: Sequence[str] = (),
    since: int | None = None,
    reworded: bool = False,
) -> Change[Conversation]:
    """Save messages that are now deleted or hidden. A turn under way may have seen them."""
    gone = {each.id for each in changed if not each.kept}
    deleted = tuple(each.id for each in changed if each.status == "deleted")
    redaction = Redaction(
        from_seq=min(
            [*(each.seq for each in changed), max(conversation.seq if since is None else since, 1)]
        ),
        through_seq=conversation.seq,
        attempt=conversation.attempts,
        deleted=deleted,
        facts=facts,
        gone=[each.seq for each in changed if not each.kept],
        thoughts=[each.seq for each in changed if each.kept],
        reworded=reworded,
    )
    if conversation.scrubbing and conversation.redaction:
        redaction = _joined(conversation.redaction, redaction)
    if conversation.redo and gone & (
        {conversation.redo.edit} if conversation.redo.edit else conversation.redo.answered
    ):
        conversation = without_redo(conversation)
    if conversation.last and gone & {
        conversation.last.id,
        *(each.id for each in conversation.last.answered),
    }:
        conversation = conversation.but(last=None)
    answered = conversation.redo.answered if conversation.redo else set()
    unanswered = [each.id for each in conversation.waiting if each.id in gone - answered]
    conversation = set_aside(conversation, FORGOTTEN, unanswered)
    waiting = tuple(each for each in conversation.waiting if each.id not in gone)
    conversation = conversation.but(
        waiting=waiting,
        failure=conversation.failure if waiting else None,
        readings={id: reading for id, reading in conversation.readings.items() if id not in gone},
        set_aside=tuple(each for each in conversation.set_aside if each.id not in deleted),
        open=None,
        revision=conversation.revision + 1,
        redaction=redaction,
        scrubbing=True,
    )
    return Change(conversation, changed)


def _joined(unfinished: Redaction, new: Redaction) -> Redaction:
    return Redaction(
        from_seq=min(unfinished.from_seq, new.from_seq),
        through_seq=new.through_seq,
        attempt=new.attempt,
        deleted=(*unfinished.deleted, *new.deleted),
        facts=(*unfinished.facts, *new.facts),
        gone=(*(unfinished.gone or ()), *(new.gone or ())),
        thoughts=(*unfinished.thoughts, *new.thoughts),
        reworded=unfinished.reworded or new.reworded,
    )


def tombstone(message: StoredMessage) -> StoredMessage:
    erased: dict[str, object] = {"status": "deleted", "text": "", "monologue": "", "name": ""}
    erased |= dict.fromkeys(["timezone", "media", "relationship", "notice"])
    return message.model_copy(update=erased)


def hidden(message: StoredMessage) -> StoredMessage:
    return message.model_copy(update={"status": "hidden", "monologue": ""})


def regenerating(conversation: Conversation, now: datetime) -> Conversation | None:
    """With her last turn open again. `None` unless the newest message is a reply of hers."""
    last = conversation.last
    if conversation.is_regenerating:  # asked twice
        return conversation
    if not (last and last.answered and last.seq == conversation.seq and not conversation.waiting):
        return None
    redo = Redo(from_seq=last.seq, through_seq=last.seq, undoes=last)
    conversation = resumed(conversation, now).but(redo=redo, open=None, set_aside=())
    return open_turn_if_ready(_waiting_again(conversation, last), now)


def editing(
    conversation: Conversation, original: StoredMessage, reply: StoredMessage, edit: str
) -> Conversation:
    """Ready for the message `edit`, whose reply will replace `original` and `reply`."""
    if conversation.redo and conversation.redo.edit == edit:  # a retry
        return conversation
    conversation = without_redo(conversation)
    last = (
        conversation.last
        if conversation.last and conversation.last.id == reply.id and not conversation.waiting
        else None
    )
    redo = Redo(
        from_seq=original.seq,
        through_seq=conversation.seq,
        undoes=last,
        original=original.id,
        edit=edit,
    )
    conversation = conversation.but(redo=redo, open=None)
    return _waiting_again(conversation, last, without=original.id) if last else conversation


def _waiting_again(conversation: Conversation, last: LastReply, without: str = "") -> Conversation:
    waiting = tuple(each for each in last.answered if each.id != without)
    readings = {each.id: last.readings[each.id] for each in waiting}
    return conversation.but(waiting=waiting, readings=conversation.readings | readings)


def started_over(
    conversation: Conversation, epoch: Epoch | None, now: datetime
) -> Change[Conversation]:
    """Only counters remain, by which work that is still in flight is known to be void."""
    began_in = conversation.began_in
    if epoch and not conversation.is_void(epoch):
        began_in = (*(each for each in began_in if each.series != epoch.series), epoch)
    fresh = Conversation(
        erased=(*conversation.erased, conversation.pseudonym),
        attempts=conversation.attempts,
        generation=conversation.generation + 1,
        began_at=now,
        began_in=began_in[-_MAX_SERIES:],
        revision=conversation.revision + 1,
        redaction=Redaction(from_seq=0, through_seq=0, attempt=conversation.attempts),
        scrubbing=True,
    )
    return Change(fresh, clear=True)


def with_counts_ahead(remains: Conversation, now: datetime) -> Conversation:
    """For a damaged conversation, whose counters may be lost: above any that others still hold.

    The time serves only as a number that no count has reached.
    """
    ahead = max(int(now.timestamp()), remains.attempts, remains.revision)
    return remains.but(attempts=ahead, generation=ahead, revision=ahead)


def scrubbed(conversation: Conversation, revision: int, now: datetime) -> Conversation:
    if conversation.revision != revision or not conversation.scrubbing:
        return conversation
    redaction = conversation.redaction
    if redaction and len(redaction.gone or ()) + len(redaction.thoughts) > _MAX_LISTED:
        conversation = conversation.but(
            redaction=redaction.model_copy(update={"gone": None, "thoughts": ()})
        )
    return open_turn_if_ready(conversation.but(scrubbing=False, erased=()), now)
