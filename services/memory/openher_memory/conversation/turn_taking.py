"""Whose turn it is. Every rule about order, bursts and retries is here, and is pure.

A message waits until it is perceived, and then a turn opens for all that wait. Until she starts
to speak, a new message closes the turn so that one reply covers the burst. Afterwards it waits for
the next. Each function may be given the same event twice.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from openher_contracts.bus.events import (
    Cause,
    OutreachRequested,
    Turn,
    TurnFailed,
    TurnReceived,
    TurnReplied,
)
from openher_contracts.bus.prompt_context import history_after
from openher_contracts.frames import Error
from openher_contracts.messages import Media
from openher_contracts.notices import Notice
from openher_contracts.vocabulary import Appraisal, Perception, Reading
from openher_memory.conversation.notices import with_notices
from openher_memory.conversation.relationship import moved
from openher_memory.conversation.state import (
    Conversation,
    LastReply,
    OpenTurn,
    StoredMessage,
    Waiting,
    errors_for,
)
from openher_runtime.clock import time_of_day
from openher_runtime.store import Change

# However fast the messages keep coming, after this long she answers those she has.
PATIENCE = timedelta(seconds=6)
MAX_WAITING = 200
_RETRIES_KNOWN = 16
BUSY = Error(code="busy", message="Too many messages are waiting for her.", retryable=True)
# Failures that the same text may well meet again.
_ABOUT_THE_TEXT = ("model_refused", "model_overflow", "model_rejected")


def add_message(
    conversation: Conversation,
    event: TurnReceived,
    stored: StoredMessage | None,
    now: datetime,
    opening: Notice | None = None,
) -> Change[Conversation]:
    """Take in a message that has no reply yet. `stored` is its copy in the transcript, if any."""
    if stored:
        if is_redelivery(conversation, event, stored):
            return Change(conversation)
        conversation = conversation.but(retries=(*conversation.retries, event.at)[-_RETRIES_KNOWN:])
    conversation = conversation.but(heard_at=event.at)
    if conversation.awaits(event.id):
        return Change(open_turn_if_ready(resumed(conversation, now), now))
    entries: list[StoredMessage] = []
    if stored is None:
        conversation, entries = with_notices(
            conversation, [opening] if opening else [], event.id, event.at
        )
        stored = StoredMessage(
            seq=conversation.seq + 1,
            id=event.id,
            role="user",
            text=event.text,
            at=event.at,
            timezone=event.timezone,
            modality=event.modality,
            media=None if event.modality == "text" else Media(status="ready", synthetic=False),
            replaces=event.replaces,
        )
        conversation, notices = with_notices(
            conversation.but(seq=stored.seq), event.notices, event.id, event.at
        )
        entries += [stored, *notices]
    conversation = resumed(conversation, now).but(timezone=event.timezone or conversation.timezone)
    if len(conversation.waiting) < MAX_WAITING:
        new = Waiting(id=event.id, seq=stored.seq, length=len(stored.text), trace=event.trace)
        conversation = conversation.but(
            waiting=tuple(sorted((*conversation.waiting, new), key=lambda each: each.seq)),
            withheld=tuple(seq for seq in conversation.withheld if seq != new.seq),
            set_aside=(),
        )
        if conversation.open and not conversation.open.speaking and _patient(conversation, now):
            conversation = conversation.but(open=None)
    else:
        conversation = set_aside(conversation, BUSY, [event.id])
        if conversation.redo and conversation.redo.edit == event.id:
            conversation = without_redo(conversation)
    return Change(open_turn_if_ready(conversation, now), entries)


def is_redelivery(conversation: Conversation, event: TurnReceived, stored: StoredMessage) -> bool:
    """Sent again by the user a message is a retry, but delivered again it is nothing.

    Times only tell one sending from another here: which is the later does not matter.
    """
    return event.at == stored.at or event.at in conversation.retries


def perceive(conversation: Conversation, id: str, reading: Reading, now: datetime) -> Conversation:
    """A reading may arrive before its message does. The first one stands."""
    if id not in conversation.readings:
        strays = conversation.readings.keys() - {each.id for each in conversation.waiting}
        stale = [key for key in conversation.readings if key in strays][:-MAX_WAITING]
        kept = {key: value for key, value in conversation.readings.items() if key not in stale}
        conversation = conversation.but(readings=kept | {id: reading})
    return open_turn_if_ready(conversation, now)


def reach_out(
    conversation: Conversation, request: OutreachRequested, now: datetime
) -> Conversation:
    """Open a turn that answers nothing, unless something has happened since it was asked for."""
    conversation = _without_stale_outreach(conversation, now)
    if (
        conversation.open
        or conversation.scrubbing
        or conversation.replies > request.after
        or now >= request.expires
    ):
        return conversation
    if (
        conversation.waiting or not conversation.seq
    ):  # if her last try failed, what she owes is an answer
        return open_turn_if_ready(resumed(conversation, now), now)
    turn = _next_turn(conversation, "outreach", (), now)
    moment = Perception(time_of_day=time_of_day(now, request.timezone))
    opened = OpenTurn(
        turn=turn,
        reading=Reading(perception=moment),
        relationship=conversation.relationship,
        outreach=request,
    )
    return conversation.but(attempts=turn.attempt, open=opened, timezone=request.timezone)


def hold(conversation: Conversation, turn: Turn, now: datetime, *, speaking: bool) -> Conversation:
    conversation = _without_stale_outreach(conversation, now)
    if (
        speaking
        and conversation.open
        and conversation.holds(turn)
        and not conversation.open.speaking
    ):
        return conversation.but(open=conversation.open.model_copy(update={"speaking": True}))
    return conversation


def answer(conversation: Conversation, event: TurnReplied, now: datetime) -> Change[Conversation]:
    """Store a reply, unless its turn has been answered or given up."""
    conversation = _without_stale_outreach(conversation, now)
    if conversation.open is None or not conversation.holds(event.turn):
        return Change(conversation)
    reply = StoredMessage(
        seq=conversation.seq + 1,
        id=event.turn.id,
        role="being",
        text=event.text,
        at=event.at,
        modality=event.modality,
        reply_to=event.turn.reply_to,
        monologue=event.monologue,
        timezone=conversation.timezone,
        media=Media(status="pending", synthetic=True)
        if event.modality in ("voice", "photo")
        else None,
        relationship=conversation.open.relationship,
    )
    last = LastReply(
        id=reply.id,
        seq=reply.seq,
        answered=tuple(each for each in conversation.waiting if each.id in reply.reply_to),
        readings=dict.fromkeys(reply.reply_to, conversation.open.reading),
        relationship_before=conversation.relationship_before_turn,
    )
    conversation = conversation.but(
        seq=reply.seq,
        replies=event.turn.number,
        relationship=conversation.open.relationship,
        last=last,
    )
    return Change(closed(conversation.but(refusals=0, redo=None), event.turn, now), [reply])


def fail(conversation: Conversation, event: TurnFailed, now: datetime) -> Conversation:
    if not conversation.holds(event.turn):
        return conversation
    if event.turn.is_outreach:
        return closed(conversation, event.turn, now)
    error = Error(code=event.code, message=event.message, retryable=True)
    if event.code not in _ABOUT_THE_TEXT:
        return mark_failed(conversation, error)
    if not conversation.refusals and conversation.history_from > history_after(
        conversation.seq - len(conversation.waiting)
    ):
        return open_turn_if_ready(
            conversation.but(open=None, refusals=1), now
        )  # again, without the suspect history
    if conversation.refusals:  # twice running, the fault is more likely in the history
        conversation = conversation.but(history_from=conversation.seq)
    error = error.model_copy(update={"retryable": event.code == "model_rejected"})
    conversation = without_redo(_without_regenerate(conversation, error))
    refused = [each for each in conversation.waiting if each.id in event.turn.reply_to]
    conversation = conversation.but(
        refusals=conversation.refusals + 1,
        withheld=(*conversation.withheld, *(each.seq for each in refused))[-MAX_WAITING:],
    )
    return closed(set_aside(conversation, error, [each.id for each in refused]), event.turn, now)


def mark_failed(conversation: Conversation, error: Error) -> Conversation:
    """The messages keep waiting, until one is sent again or another joins them."""
    conversation = _without_regenerate(conversation, error)
    return conversation.but(open=None, failure=error if conversation.waiting else None)


def without_redo(conversation: Conversation) -> Conversation:
    """Give up a regenerate or an edit: the old reply stands, and she sees it again."""
    if conversation.redo is None:
        return conversation
    answered = conversation.redo.answered
    return conversation.but(
        redo=None,
        open=None,
        waiting=tuple(each for each in conversation.waiting if each.id not in answered),
        readings={
            id: reading for id, reading in conversation.readings.items() if id not in answered
        },
    )


def _without_regenerate(conversation: Conversation, error: Error) -> Conversation:
    """The error goes under the id of the reply that stays."""
    if conversation.redo and conversation.redo.undoes and not conversation.redo.edit:
        return set_aside(without_redo(conversation), error, [conversation.redo.undoes.id])
    return conversation


def deadline(conversation: Conversation, timeout: timedelta) -> datetime | None:
    """When the reply that she is working on must be given up."""
    return (
        conversation.waiting_since + timeout
        if conversation.typing and conversation.waiting_since
        else None
    )


def set_aside(conversation: Conversation, error: Error, ids: Sequence[str]) -> Conversation:
    """Note why these messages get no reply."""
    return conversation.but(
        set_aside=(*conversation.set_aside, *errors_for(error, ids))[-MAX_WAITING:]
    )


def _without_stale_outreach(conversation: Conversation, now: datetime) -> Conversation:
    if (
        conversation.open
        and conversation.open.outreach
        and now >= conversation.open.outreach.expires
    ):
        return closed(conversation, conversation.open.turn, now)
    return conversation


def resumed(conversation: Conversation, now: datetime) -> Conversation:
    """Her time for the reply starts now, unless it is running and the clock was not set back."""
    if conversation.typing and conversation.waiting_since and conversation.waiting_since <= now:
        return conversation
    return conversation.but(failure=None, waiting_since=now)


def _patient(conversation: Conversation, now: datetime) -> bool:
    return (
        conversation.waiting_since is not None and abs(now - conversation.waiting_since) < PATIENCE
    )


def closed(conversation: Conversation, turn: Turn, now: datetime) -> Conversation:
    conversation = conversation.but(
        open=None,
        waiting=tuple(each for each in conversation.waiting if each.id not in turn.reply_to),
        waiting_since=now,
        readings={
            id: reading for id, reading in conversation.readings.items() if id not in turn.reply_to
        },
    )
    return open_turn_if_ready(conversation, now)


def open_turn_if_ready(conversation: Conversation, now: datetime) -> Conversation:
    """Open a turn, if it is time for one."""
    perceived = [each for each in conversation.waiting if each.id in conversation.readings]
    if conversation.open or conversation.failure or conversation.scrubbing or not perceived:
        return conversation
    if len(perceived) < len(conversation.waiting) and _patient(conversation, now):
        return conversation
    covered = [each for each in conversation.waiting if each.seq <= perceived[-1].seq]
    if (
        conversation.redo
        and conversation.redo.edit
        and all(each.id != conversation.redo.edit for each in covered)
    ):
        return conversation
    reading = _blend(
        [conversation.readings[each.id] for each in perceived], [w.length for w in perceived]
    )
    turn = _next_turn(conversation, "message", tuple(each.id for each in covered), now)
    relationship = moved(conversation.relationship_before_turn, reading)
    opened = OpenTurn(turn=turn, reading=reading, relationship=relationship)
    return conversation.but(attempts=turn.attempt, open=opened)


def _next_turn(
    conversation: Conversation, cause: Cause, reply_to: tuple[str, ...], now: datetime
) -> Turn:
    return Turn(
        number=conversation.replies
        if conversation.redo and conversation.redo.undoes
        else conversation.replies + 1,
        attempt=conversation.attempts + 1,
        generation=conversation.generation,
        opened_at=now,
        reply_to=reply_to,
        cause=cause,
    )


def _blend(readings: list[Reading], lengths: list[int]) -> Reading:
    """A burst counts as one remark, in which longer messages weigh more."""
    if len(readings) == 1:
        return readings[0]

    def mean(vectors: list[list[float]]) -> list[float]:
        return list(np.average(vectors, axis=0, weights=np.sqrt(lengths)).round(6))

    return Reading(
        perception=Perception.of(mean([each.perception.values() for each in readings])),
        appraisal=Appraisal.of(mean([each.appraisal.values() for each in readings])),
        source="model" if all(each.source == "model" for each in readings) else "reflex",
    )
