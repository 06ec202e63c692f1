"""The user's changes to what was said: removing, regenerating, editing and starting over. Pure.

A *removal* is the user's act. Its record in the conversation is a *redaction*, which is committed
with the changed messages. A *scrub* then carries it to all that was derived from them.
"""

from collections.abc import Sequence
from datetime import datetime

from openher_contracts.base import Epoch
from openher_contracts.frames import Deleted, Reload, ServerFrame, Typing
from openher_contracts.vocabulary import Relationship
from openher_memory.conversation.errors import FORGOTTEN
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import (
    Conversation,
    LastReply,
    Redaction,
    Redo,
    StoredMessage,
)
from openher_memory.conversation.turn_taking import (
    open_turn_if_ready,
    set_aside,
    start_timing,
    without_redo,
)

_MAX_LISTED = 200  # seqs in a redaction that has been scrubbed
_MAX_SERIES = 8  # of epochs


def with_prior(conversation: Conversation, prior: Relationship) -> Conversation:
    """Start the relationship from history elsewhere. That never overrides a lived one."""
    is_deeper = prior.relationship_depth > conversation.relationship.relationship_depth
    if is_deeper and not conversation.replies:
        return conversation.but(relationship=prior)
    return conversation


# Removing


def tombstone(message: StoredMessage) -> StoredMessage:
    """Return what stays of a deleted message."""
    return message.but(
        status="deleted",
        text="",
        monologue="",
        name="",
        timezone=None,
        media=None,
        relationship=None,
        notice=None,
    )


def hidden(message: StoredMessage) -> StoredMessage:
    return message.but(status="hidden", monologue="")


def redact(
    conversation: Conversation,
    changed: Sequence[StoredMessage],
    *,
    facts: Sequence[str],
    since: int,
    reworded: bool,
) -> Outcome:
    """Store the changed messages with their redaction. The open turn may have seen them: it closes.

    `since` is the seq from which she could have known what is removed.
    """
    deleted = tuple(each.id for each in changed if each.deleted)
    redaction = Redaction(
        from_seq=min([max(since, 1), *(each.seq for each in changed)]),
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
    conversation = _without_messages(conversation, {each.id for each in changed if not each.kept})
    conversation = conversation.but(
        set_aside=tuple(each for each in conversation.set_aside if each.id not in deleted),
        open=None,
        revision=conversation.revision + 1,
        redaction=redaction,
        scrubbing=True,
    )
    return Outcome(conversation, changed)


def _without_messages(conversation: Conversation, gone: set[str]) -> Conversation:
    """Drop all that depends on those messages: a redo, the means to one, and their waiting."""
    redo = conversation.redo
    if redo and gone & ({redo.edit} if redo.edit else redo.answered):
        conversation = without_redo(conversation)
    last = conversation.last
    if last and gone & {last.id, *(each.id for each in last.answered)}:
        conversation = conversation.but(last=None)
    unjudged = tuple(id for id in conversation.unjudged if id not in gone)
    conversation = conversation.but(unjudged=unjudged)
    unanswered = [id for id in conversation.unanswered if id in gone]
    conversation = set_aside(conversation, FORGOTTEN, unanswered).without_waiting(gone)
    return conversation if conversation.waiting else conversation.but(failure=None)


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


def start_over(conversation: Conversation, epoch: Epoch | None, now: datetime) -> Outcome:
    """Remove everything but the counters, by which work in flight is known to be void."""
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
    return Outcome(fresh, clear=True)


def start_over_damaged(remains: Conversation, epoch: Epoch | None, now: datetime) -> Outcome:
    """Start over with counters above any that other services hold, since its own may be lost.

    The time serves only as a number that no count has reached.
    """
    ahead = max(int(now.timestamp()), remains.attempts, remains.revision)
    return start_over(remains.but(attempts=ahead, generation=ahead, revision=ahead), epoch, now)


def finish_scrub(conversation: Conversation, scrubbed: Conversation, now: datetime) -> Outcome:
    """Tell clients of the redaction in `scrubbed`. If it is the newest, turns open again."""
    if conversation.scrubbing and conversation.revision == scrubbed.revision:
        redaction = conversation.redaction
        if redaction and len(redaction.gone or ()) + len(redaction.thoughts) > _MAX_LISTED:
            redaction = redaction.but(gone=None, thoughts=())
        conversation = conversation.but(redaction=redaction, scrubbing=False, erased=())
        conversation = open_turn_if_ready(conversation, now)
    frames = []
    if scrubbed.scrubbing and scrubbed.redaction:
        frames = [*_frames(scrubbed, scrubbed.redaction), Typing(active=conversation.typing)]
    return Outcome(conversation, frames=frames, turn=conversation.turn_to_start)


def _frames(conversation: Conversation, redaction: Redaction) -> list[ServerFrame]:
    if redaction.is_start_over:
        return [Reload(started_over=True)]
    frames: list[ServerFrame] = [Deleted(ids=redaction.deleted)]
    if redaction.reworded:
        frames.append(Reload())
    return frames + [error for error in conversation.set_aside if error.code == FORGOTTEN.code]


# Regenerating and editing


def regenerate(conversation: Conversation, newest_said: int, now: datetime) -> Outcome | None:
    """Open her last turn again. Return `None` unless `newest_said` is the seq of its reply."""
    if not conversation.is_regenerating:
        last = conversation.last
        if conversation.waiting or not (last and last.answered and last.seq == newest_said):
            return None
        redo = Redo(from_seq=last.seq, through_seq=last.seq, undoes=last)
        conversation = start_timing(conversation, now).but(redo=redo, open=None, set_aside=())
        conversation = open_turn_if_ready(_waiting_again(conversation, last), now)
    return Outcome(conversation, frames=[Typing(active=True)], turn=conversation.turn_to_start)


def begin_edit(
    conversation: Conversation, original: StoredMessage, reply: StoredMessage, edit_id: str
) -> Conversation:
    """Make ready for an edit, whose reply will replace `original` and `reply`."""
    if conversation.redo and conversation.redo.edit == edit_id:  # a retry
        return conversation
    conversation = without_redo(conversation)
    last = conversation.last
    is_newest_turn = last and last.id == reply.id and not conversation.waiting
    redo = Redo(
        from_seq=original.seq,
        through_seq=conversation.seq,
        undoes=last if is_newest_turn else None,
        original=original.id,
        edit=edit_id,
    )
    conversation = conversation.but(redo=redo, open=None)
    if redo.undoes:
        return _waiting_again(conversation, redo.undoes, without=original.id)
    return conversation


def _waiting_again(conversation: Conversation, last: LastReply, without: str = "") -> Conversation:
    waiting = tuple(each for each in last.answered if each.id != without)
    readings = {each.id: last.readings[each.id] for each in waiting}
    return conversation.but(waiting=waiting, readings=conversation.readings | readings)
