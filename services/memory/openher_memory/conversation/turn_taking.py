"""Whose turn it is: pure decisions, each of which returns the next state and what to send.

A message comes with the reflex's guess at it, and `open_turn_if_ready` opens a turn for all that
wait. Until she starts to speak, a new message closes that turn, so that one reply covers the
burst. Afterwards it waits for the next. Each decision may be given the same event twice.

The rules that live elsewhere:
- `arrival.py` tells a new message from a retry or a redelivery.
- `verdicts.py` keeps a turn or starts it again, when the critic has read its messages.
- `revisions.py` closes or reopens a turn for a removal, an edit or a regenerate.
- `reminding.py` says when a reminder gets a turn, and when it goes without.
- `handlers/turns.py` drops what is from before a start over, and an outreach that is unwanted.
- The bus's `KeepOrder` middleware delivers a being's messages in order.
- The actor takes a lease, so that only one replica speaks a turn.
- The gateway's `SocketWriter` gives a socket each message once, and in order.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from openher_contracts.bus.events import (
    Cause,
    MediaRequested,
    OutreachRequested,
    Turn,
    TurnEvent,
    TurnFailed,
    TurnPassed,
    TurnReceived,
    TurnReplied,
    TurnStored,
)
from openher_contracts.bus.prompt_context import history_after
from openher_contracts.frames import Error, ServerFrame, State, Typing
from openher_contracts.messages import Media
from openher_contracts.notices import Notice, notice
from openher_contracts.vocabulary import Perception, Reading
from openher_memory.conversation import notices, reminders
from openher_memory.conversation.arrival import StoredCopy, acknowledge, is_redelivery
from openher_memory.conversation.blending import blend
from openher_memory.conversation.errors import BUSY, TIMED_OUT, errors_for
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.relationship import moved
from openher_memory.conversation.state import (
    Conversation,
    LastReply,
    OpenTurn,
    StoredMessage,
    Waiting,
)
from openher_runtime.clock import time_of_day

# However fast the messages keep coming, after this long she answers those she has.
PATIENCE = timedelta(seconds=6)
MAX_WAITING = 200
_RETRIES_KNOWN = 16
_AWAY = timedelta(hours=8)
# Failures that the same text may well meet again.
_ABOUT_THE_TEXT = ("model_refused", "model_overflow", "model_rejected")


# The decisions, in the order of a turn


def add_message(
    conversation: Conversation,
    event: TurnReceived,
    stored: StoredCopy,
    now: datetime,
    reminder: Notice | None = None,
) -> Outcome:
    """Have a message that has no reply wait for one. If it is new, `reminder` goes before it."""
    message = stored.message
    entries: Sequence[StoredMessage] = ()
    if message is None:
        conversation, message, new_notices = _append(conversation, event, stored, reminder)
        entries = sorted([message, *new_notices], key=lambda each: each.seq)
        stored = StoredCopy(message, notices=[*stored.notices, *new_notices])
    elif is_redelivery(conversation, event, message):
        return acknowledge(conversation, event, stored)
    else:
        conversation = conversation.but(retries=(*conversation.retries, event.at)[-_RETRIES_KNOWN:])
    conversation = start_timing(conversation.but(heard_at=event.at), now)
    if not conversation.awaits(event.id):
        conversation = _enqueue(conversation, event, message, now)
    verdict = conversation.readings.get(event.id)
    if verdict and "minor" in verdict.cues:  # it has overtaken its message
        added = acknowledge(conversation, event, stored)._replace(entries=entries)
        return added.followed_by(stop_minor(conversation, notice("minor", event.language), message))
    conversation = open_turn_if_ready(conversation, now)
    return acknowledge(conversation, event, stored)._replace(entries=entries)


def reach_out(conversation: Conversation, request: OutreachRequested, now: datetime) -> Outcome:
    """Open a turn that answers nothing, unless something has happened since it was asked for."""
    conversation = _without_expired_outreach(conversation, now)
    is_overtaken = conversation.replies > request.after or now >= request.expires
    if is_overtaken or conversation.open or conversation.scrubbing or not conversation.seq:
        return proceed(conversation)
    if conversation.waiting:  # her last try failed, so what she owes is an answer
        return proceed(open_turn_if_ready(start_timing(conversation, now), now))
    conversation = conversation.but(timezone=request.timezone)
    opened = _unasked_turn(conversation, "outreach", now).but(outreach=request)
    return proceed(_open_turn(conversation, opened))


def open_reminder(conversation: Conversation, ids: tuple[str, ...], now: datetime) -> Outcome:
    opened = _unasked_turn(conversation, "reminder", now).but(reminding=ids)
    return proceed(_open_turn(conversation, opened))


def stay_silent(conversation: Conversation, event: TurnPassed, now: datetime) -> Outcome:
    """Close an outreach that she chose not to write."""
    if not conversation.holds(event.turn):
        return proceed(conversation)
    return drop(reminders.with_raised(conversation, event.declined), event.turn, now)


def claim(
    conversation: Conversation, turn: Turn, now: datetime, *, speaking: bool, patient: bool = False
) -> Outcome:
    """Note that she has begun to speak in this turn, if she has and it is still open.

    If she is `patient`, she has not begun while the turn awaits its verdict.
    """
    current = _without_expired_outreach(conversation, now)
    if current is not conversation:  # the turn of the messages behind it may have opened
        return proceed(current)
    if patient and conversation.awaits_verdict:
        return Outcome(conversation)
    opened = conversation.open
    if speaking and opened and opened.turn == turn and not opened.speaking:
        return Outcome(conversation.but(open=opened.but(speaking=True)))
    return Outcome(conversation)


def answer(
    conversation: Conversation,
    event: TurnReplied,
    now: datetime,
    stored: StoredMessage | None = None,
) -> Outcome:
    """Add a reply and close its turn, if that is still open. Send it, or the one `stored`."""
    conversation = _without_expired_outreach(conversation, now)
    reply = stored
    entries = []
    if conversation.open and conversation.holds(event.turn):
        conversation, reply = _append_reply(conversation, conversation.open, event)
        conversation = open_turn_if_ready(_close_turn(conversation, event.turn, now), now)
        entries = [reply]
    if is_reply_held_back(conversation, event.turn):
        return Outcome(conversation, entries)
    return send_reply(conversation, event, reply)._replace(entries=entries)


def is_reply_held_back(conversation: Conversation, turn: Turn) -> bool:
    """Whether that turn's reply is stored, but must not be sent until a scrub has finished."""
    last = conversation.last
    return conversation.scrubbing and last is not None and last.id == turn.id


def send_reply(
    conversation: Conversation, event: TurnReplied, reply: StoredMessage | None
) -> Outcome:
    """Return the frames and events that tell of a stored reply, unless it has been deleted."""
    if reply is None or reply.deleted:
        return proceed(conversation)
    last = conversation.last
    if last and last.id == reply.id and last.state:
        event = event.but(state=last.state, shifted=last.shifted)
    return Outcome(
        conversation,
        frames=[reply.public(), State(**dict(event.state)), Typing(active=conversation.typing)],
        events=_events_after(event, reply),
        turn=conversation.turn_to_start,
    )


def drop(conversation: Conversation, turn: Turn, now: datetime) -> Outcome:
    """Close the open turn with no reply and no error."""
    return proceed(open_turn_if_ready(_close_turn(conversation, turn, now), now))


def fail(conversation: Conversation, event: TurnFailed, now: datetime) -> Outcome:
    """End a turn that a service could not finish, and say why messages have no reply."""
    if conversation.holds(event.turn):
        conversation = open_turn_if_ready(_after_failure(conversation, event, now), now)
    frames: list[ServerFrame] = [*conversation.errors, Typing(active=conversation.typing)]
    return Outcome(conversation, frames=frames, turn=conversation.turn_to_start)


def stop_minor(conversation: Conversation, why: Notice, said: StoredMessage) -> Outcome:
    """Answer none of the waiting messages. Keep them, and what was `said`, out of later prompts."""
    conversation = without_redo(conversation)
    ids = conversation.unanswered
    seqs = {*conversation.withheld, said.seq, *(each.seq for each in conversation.waiting)}
    conversation = set_aside(conversation, Error(code="minor", message=why.text), ids)
    conversation = conversation.without_waiting([*ids, said.id]).but(
        open=None, failure=None, withheld=tuple(sorted(seqs)[-MAX_WAITING:])
    )
    return Outcome(conversation, frames=[*conversation.errors, Typing(active=False)])


def time_out(conversation: Conversation, timeout: timedelta, now: datetime) -> Outcome:
    """Give up a reply that is past its deadline."""
    due = deadline(conversation, timeout)
    if due and due <= now:
        conversation = mark_failed(conversation, TIMED_OUT)
    errors = conversation.errors
    if not conversation.typing and any(error.code == TIMED_OUT.code for error in errors):
        return Outcome(conversation, frames=[*errors, Typing(active=False)])
    return Outcome(conversation)


def proceed(conversation: Conversation) -> Outcome:
    """Send nothing, but start the open turn if she is not yet speaking in it."""
    return Outcome(conversation, turn=conversation.turn_to_start)


# Opening and closing a turn


def open_turn_if_ready(conversation: Conversation, now: datetime) -> Conversation:
    """Open a turn for the waiting messages once each has a reading, or her patience runs out."""
    read = [each for each in conversation.waiting if conversation.reading_of(each)]
    if conversation.open or conversation.failure or conversation.scrubbing or not read:
        return conversation
    if len(read) < len(conversation.waiting) and _is_patient(conversation, now):
        return conversation
    reply_to = tuple(each.id for each in conversation.waiting if each.seq <= read[-1].seq)
    redo = conversation.redo
    if redo and redo.edit and redo.edit not in reply_to:
        return conversation
    reading = blend(read, conversation.readings)
    turn = _next_turn(conversation, "message", reply_to, now)
    turn = turn.but(is_return=_is_return(conversation, now))
    relationship = moved(conversation.relationship_before_turn, reading, is_return=turn.is_return)
    return _open_turn(conversation, OpenTurn(turn=turn, reading=reading, relationship=relationship))


def _is_return(conversation: Conversation, now: datetime) -> bool:
    """A turn that is taken again is what it was the first time."""
    if (redo := conversation.redo) and redo.undoes and redo.undoes.turn:
        return redo.undoes.turn.is_return
    return conversation.answered_at is not None and now - conversation.answered_at >= _AWAY


def _open_turn(conversation: Conversation, opened: OpenTurn) -> Conversation:
    """Every turn opens here. Its attempt is the newest, so all earlier tries are void."""
    return conversation.but(open=opened, attempts=opened.turn.attempt)


def _unasked_turn(conversation: Conversation, cause: Cause, now: datetime) -> OpenTurn:
    return OpenTurn(
        turn=_next_turn(conversation, cause, (), now),
        reading=Reading(perception=Perception(time_of_day=time_of_day(now, conversation.timezone))),
        relationship=conversation.relationship,
    )


def _next_turn(
    conversation: Conversation, cause: Cause, reply_to: tuple[str, ...], now: datetime
) -> Turn:
    is_taken_again = conversation.redo and conversation.redo.undoes
    return Turn(
        number=conversation.replies if is_taken_again else conversation.replies + 1,
        attempt=conversation.attempts + 1,
        generation=conversation.generation,
        opened_at=now,
        reply_to=reply_to,
        cause=cause,
    )


def _close_turn(conversation: Conversation, turn: Turn, now: datetime) -> Conversation:
    """Its messages wait no longer, and the time for the next reply starts."""
    return conversation.without_waiting(turn.reply_to).but(open=None, waiting_since=now)


def _without_expired_outreach(conversation: Conversation, now: datetime) -> Conversation:
    opened = conversation.open
    if opened and opened.outreach and now >= opened.outreach.expires:
        return open_turn_if_ready(_close_turn(conversation, opened.turn, now), now)
    return conversation


# The time that she has for a reply


def start_timing(conversation: Conversation, now: datetime) -> Conversation:
    """Clear any failure and start her time, unless it is running and the clock was not set back."""
    if conversation.typing and conversation.waiting_since and conversation.waiting_since <= now:
        return conversation
    return conversation.but(failure=None, waiting_since=now)


def deadline(conversation: Conversation, timeout: timedelta) -> datetime | None:
    """Return when the reply that she is working on must be given up."""
    if conversation.typing and conversation.waiting_since:
        return conversation.waiting_since + timeout
    return None


def _is_patient(conversation: Conversation, now: datetime) -> bool:
    since = conversation.waiting_since
    return since is not None and abs(now - since) < PATIENCE


# Messages and replies


def _append(
    conversation: Conversation, event: TurnReceived, stored: StoredCopy, reminder: Notice | None
) -> tuple[Conversation, StoredMessage, list[StoredMessage]]:
    """Give a new message and its notices their places in the transcript."""
    ai_notices = [reminder] if reminder else []
    conversation, before = notices.append(conversation, ai_notices, event.id, event.at)
    message = StoredMessage(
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
    raised = () if stored.notices else event.notices  # a try that was refused has stored them
    conversation = conversation.but(seq=message.seq)
    conversation, after = notices.append(conversation, raised, event.id, event.at)
    return conversation, message, [*before, *after]


def _enqueue(
    conversation: Conversation, event: TurnReceived, message: StoredMessage, now: datetime
) -> Conversation:
    """Add a message to those that wait, or set it aside if there are too many."""
    conversation = conversation.but(timezone=event.timezone or conversation.timezone)
    if len(conversation.waiting) >= MAX_WAITING:
        conversation = set_aside(conversation, BUSY, [event.id])
        is_the_edit = conversation.redo and conversation.redo.edit == event.id
        return without_redo(conversation) if is_the_edit else conversation
    new = Waiting(
        id=event.id,
        seq=message.seq,
        length=len(message.text),
        trace=event.trace,
        guess=event.guess,
        epoch=event.epoch,
    )
    if event.guess and event.id not in (*conversation.readings, *conversation.unjudged):
        conversation = conversation.but(unjudged=(*conversation.unjudged, event.id)[-MAX_WAITING:])
    conversation = conversation.but(
        waiting=tuple(sorted((*conversation.waiting, new), key=lambda each: each.seq)),
        withheld=tuple(seq for seq in conversation.withheld if seq != new.seq),
        set_aside=(),
    )
    if conversation.open and not conversation.open.speaking and _is_patient(conversation, now):
        return conversation.but(open=None)  # so that one reply covers the burst
    return conversation


def _append_reply(
    conversation: Conversation, opened: OpenTurn, event: TurnReplied
) -> tuple[Conversation, StoredMessage]:
    """Give her reply its place in the transcript, and let its turn move the relationship."""
    has_file = event.modality in ("voice", "photo")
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
        media=Media(status="pending", synthetic=True) if has_file else None,
        relationship=opened.relationship,
    )
    answered = [each for each in conversation.waiting if each.id in reply.reply_to]
    last = LastReply(
        id=reply.id,
        seq=reply.seq,
        turn=event.turn,
        answered=tuple(each.but(guess=None) for each in answered),
        readings={each.id: conversation.reading_of(each) or opened.reading for each in answered},
        cancelled=[each for each in conversation.pending_reminders if each.id in event.cancelled],
        relationship_before=conversation.relationship_before_turn,
        state=opened.state,
        shifted=opened.shifted,
    )
    conversation = reminders.after_reply(conversation, opened, event).but(
        seq=reply.seq,
        replies=event.turn.number,
        answered_at=event.at if answered else conversation.answered_at,
        relationship=opened.relationship,
        last=last,
        refusals=0,
        redo=None,
    )
    return conversation, reply


def _events_after(event: TurnReplied, reply: StoredMessage) -> list[TurnEvent]:
    stored = TurnStored(**dict(event))
    if not (reply.media and reply.media.status == "pending"):
        return [stored]
    request = MediaRequested(
        being=event.being,
        at=reply.at,
        turn=event.turn,
        modality=reply.modality,
        text=event.photo_of or reply.text,
        signals=event.state.signals,
    )
    return [stored, request]


# Failures


def _after_failure(conversation: Conversation, event: TurnFailed, now: datetime) -> Conversation:
    if event.turn.cause != "message":  # nobody waits for it
        return _close_turn(conversation, event.turn, now)
    if event.code in _ABOUT_THE_TEXT:
        return _after_refusal(conversation, event, now)
    return mark_failed(conversation, Error(code=event.code, message=event.message, retryable=True))


def _after_refusal(conversation: Conversation, event: TurnFailed, now: datetime) -> Conversation:
    """Keep what the model would not take out of later prompts, or they would fail too."""
    history_start = history_after(conversation.seq - len(conversation.waiting))
    if not conversation.refusals and conversation.history_from > history_start:
        return conversation.but(open=None, refusals=1)  # try again, without the suspect history
    if conversation.refusals:  # twice running, the fault is more likely in the history
        conversation = conversation.but(history_from=conversation.seq)
    error = Error(code=event.code, message=event.message, retryable=event.code == "model_rejected")
    conversation = without_redo(_without_regenerate(conversation, error))
    refused = [each for each in conversation.waiting if each.id in event.turn.reply_to]
    conversation = conversation.but(
        refusals=conversation.refusals + 1,
        withheld=(*conversation.withheld, *(each.seq for each in refused))[-MAX_WAITING:],
    )
    conversation = set_aside(conversation, error, [each.id for each in refused])
    return _close_turn(conversation, event.turn, now)


def mark_failed(conversation: Conversation, error: Error) -> Conversation:
    """Close the turn. Its messages keep waiting, until one is retried or another joins them."""
    conversation = _without_regenerate(conversation, error)
    return conversation.but(open=None, failure=error if conversation.waiting else None)


def set_aside(conversation: Conversation, error: Error, ids: Sequence[str]) -> Conversation:
    """Note why these messages get no reply."""
    errors = (*conversation.set_aside, *errors_for(error, ids))
    return conversation.but(set_aside=errors[-MAX_WAITING:])


def without_redo(conversation: Conversation) -> Conversation:
    """Give up a regenerate or an edit: the old reply stands, and she sees it again."""
    if conversation.redo is None:
        return conversation
    return conversation.without_waiting(conversation.redo.answered).but(redo=None, open=None)


def _without_regenerate(conversation: Conversation, error: Error) -> Conversation:
    """Give up a regenerate, with the error under the id of the reply that stays."""
    redo = conversation.redo
    if redo and redo.undoes and not redo.edit:
        return set_aside(without_redo(conversation), error, [redo.undoes.id])
    return conversation
