"""turn.received and turn.perceived → turn.recalled; turn.replied → the stored message."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta

from openher_contracts.base import Being
from openher_contracts.bus.commands import PendingReply, Regenerate
from openher_contracts.bus.events import (
    MediaRequested,
    NoticeRaised,
    OutreachRequested,
    TurnFailed,
    TurnPerceived,
    TurnRecalled,
    TurnReceived,
    TurnReplied,
    TurnStored,
)
from openher_contracts.bus.queries import ReadProfile
from openher_contracts.frames import Error, ServerFrame, State, Typing
from openher_contracts.memories import EverOSOutcome
from openher_language.detection import language_of
from openher_memory.conversation import being_events, notices, revisions, turn_taking
from openher_memory.conversation.state import Conversation, OpenTurn, StoredMessage, errors_for
from openher_memory.derived.prompt_context import ContextBuilder
from openher_memory.handlers.edits import Edits
from openher_memory.handlers.erasure import Forgetting
from openher_runtime import metrics
from openher_runtime.errors import Declined
from openher_runtime.schedule import Schedule
from openher_runtime.service import Runtime
from openher_runtime.store import Change, Entry
from openher_runtime.tracing import span
from openher_runtime.turns import INTERNAL_FAULT

ID_TAKEN = Error(code="id_taken", message="That id belongs to another message. Choose a new one.")
STARTED_OVER = Error(code="conflict", message="The conversation was started over.")
ALREADY_EDITED = Error(code="conflict", message="That message has since been edited or deleted.")
INTERNAL = Error(code="internal", message=INTERNAL_FAULT, retryable=True)
TIMED_OUT = Error(code="turn_timeout", message="No reply came in time.", retryable=True)
_BETWEEN_OUTREACHES = 0.05


def _notice_ids(event: TurnReceived | TurnPerceived | NoticeRaised) -> list[str]:
    return [notices.notice_id(event.id, each.kind) for each in event.notices]


class Turns:
    """A change is saved before anyone is told. If the process dies between the two, the event
    that caused it is delivered again, and the telling is done then.
    """

    def __init__(
        self,
        runtime: Runtime,
        context_builder: ContextBuilder,
        forgetting: Forgetting,
        edits: Edits,
        deadlines: Schedule,
    ) -> None:
        self._bus, self._clock = runtime.bus, runtime.clock
        self._context_builder, self._transcript, self._forgetting = (
            context_builder,
            context_builder.transcript,
            forgetting,
        )
        self._edits = edits
        self._one_outreach = asyncio.Lock()
        self.deadlines, self._ai_notices = deadlines, runtime.settings.ai_notices
        # A little longer than the actor allows itself, since its error says more.
        self.timeout = timedelta(seconds=runtime.settings.turn_timeout * 1.1)

    async def on_received(self, event: TurnReceived) -> None:
        being = event.being
        await self._context_builder.everos.prepare(being)
        conversation = await self._transcript.update(
            being, lambda conversation: self._hear(conversation, event)
        )
        if conversation.is_void(event.epoch):
            return await self._bus.send_frames(being, *errors_for(STARTED_OVER, [event.id]))
        await self._bus.send_frames(being, *await self._frames_for(conversation, event))
        if event.notices:
            await self._bus.publish_being_events(
                *being_events.of_notices(conversation, await self._stored_notices(event))
            )
        if conversation.scrubbing:  # no turn opens until that is finished
            await self.scrub(being)
        await self._send_turn(being, conversation)

    async def _hear(self, conversation: Conversation, event: TurnReceived) -> Change[Conversation]:
        being, now = event.being, self._clock()
        stored = await self._transcript.find(being, event.id)
        if conversation.is_void(event.epoch):
            return Change(conversation)
        if stored and (
            turn_taking.is_redelivery(conversation, event, stored)
            or await self._transcript.is_settled(being, conversation, event.id)
        ):
            return Change(conversation)
        if turn_taking.resumed(conversation, now) is not conversation:
            await self.deadlines.set(being, now + self.timeout)
        removed: Sequence[Entry] = ()
        if original := await self._edits.original(being, (stored or event).replaces):
            await self._forgetting.expect(being)
            event = event.model_copy(update={"replaces": original.id})
            conversation, removed, _ = await self._edits.begin(
                turn_taking.resumed(conversation, now), event, original
            )
        elif event.replaces and not stored:  # another edit was first
            return Change(conversation)
        ids = _notice_ids(event)
        if await self._transcript.known(being, ids):  # at an earlier try that was refused
            event = event.model_copy(update={"notices": ()})
        opening = notices.reminder(conversation, event.at, language_of(event.text))
        heard = turn_taking.add_message(
            conversation, event, stored, now, opening if self._ai_notices else None
        )
        return Change(heard.document, [*removed, *heard.entries])

    async def _frames_for(
        self, conversation: Conversation, event: TurnReceived
    ) -> Sequence[ServerFrame]:
        """The message as it was stored, or why it gets no reply."""
        message = await self._transcript.find(event.being, event.id)
        if message is None:
            return errors_for(ALREADY_EDITED if event.replaces else STARTED_OVER, [event.id])
        if conversation.awaits(message.id):
            around = await self._transcript.after(
                event.being, max(message.seq - 2, 0), 2 + len(event.notices)
            )
            fresh = [m.public() for m in around if m.id == message.id or (m.notice and m.kept)]
            return [*fresh, Typing(active=conversation.typing)]
        if message.status == "deleted" and turn_taking.is_redelivery(conversation, event, message):
            return []
        if message.role != "user" or message.imported or message.status == "deleted":
            return errors_for(ID_TAKEN, [event.id])
        if message.hidden and not await self._transcript.reply_to(event.being, message):
            return errors_for(revisions.FORGOTTEN, [event.id])
        errors = [each for each in conversation.set_aside if each.id == event.id]
        return [message.public(), *errors] if errors else []

    async def regenerate(self, query: Regenerate) -> PendingReply:
        being, now = query.being, self._clock()

        async def redo(conversation: Conversation) -> Change[Conversation]:
            if (again := revisions.regenerating(conversation, now)) is None:
                raise Declined("conflict", "The newest message is not a reply that can be redone.")
            await self.deadlines.set(being, now + self.timeout)
            return Change(again)

        conversation = await self._transcript.update(being, redo)
        await self._bus.send_frames(being, Typing(active=True))
        await self._send_turn(being, conversation)
        assert conversation.redo
        assert conversation.redo.undoes
        return PendingReply(
            id=conversation.redo.undoes.answered[-1].id, replaces=conversation.redo.undoes.id
        )

    async def on_notice(self, event: NoticeRaised) -> None:
        await self._add_notices(event)

    async def _add_notices(self, event: NoticeRaised | TurnPerceived) -> None:
        ids = _notice_ids(event)

        async def add(conversation: Conversation) -> Change[Conversation]:
            if conversation.is_void(event.epoch) or await self._transcript.known(event.being, ids):
                return Change(conversation)
            cause = await self._transcript.find(event.being, event.id)
            if cause and cause.status == "deleted":
                return Change(conversation)
            return Change(*notices.with_notices(conversation, event.notices, event.id, event.at))

        conversation = await self._transcript.update(event.being, add)
        stored = await self._stored_notices(event)
        await self._bus.send_frames(event.being, *(each.public() for each in stored))
        await self._bus.publish_being_events(*being_events.of_notices(conversation, stored))

    async def _stored_notices(
        self, event: TurnReceived | TurnPerceived | NoticeRaised
    ) -> list[StoredMessage]:
        ids = _notice_ids(event)
        found = [await self._transcript.find(event.being, id) for id in ids]
        return [each for each in found if each and each.kept]

    async def scrub(self, being: Being) -> EverOSOutcome:
        conversation, remote = await self._forgetting.scrub(being)
        await self._send_turn(being, conversation)
        return remote

    async def on_perceived(self, event: TurnPerceived) -> None:
        async def perceive(conversation: Conversation) -> Change[Conversation]:
            if conversation.is_void(event.epoch):
                return Change(conversation)
            if await self._transcript.is_settled(event.being, conversation, event.id):
                return Change(conversation)
            return Change(
                turn_taking.perceive(conversation, event.id, event.reading, self._clock())
            )

        if event.notices:  # first, so that her reply takes the crisis into account
            await self._add_notices(event)
        conversation = await self._transcript.update(event.being, perceive)
        await self._send_turn(event.being, conversation)

    async def on_outreach(self, event: OutreachRequested) -> None:
        if self._clock() >= event.expires:
            return
        async with self._one_outreach:  # a whole city's quiet hours can end at once
            while self._bus.is_behind():  # noqa: ASYNC110
                await asyncio.sleep(1)
            await asyncio.sleep(_BETWEEN_OUTREACHES)
        now = self._clock()
        conversation = await self._transcript.change(
            event.being, lambda t: turn_taking.reach_out(t, event, now)
        )
        if conversation.typing:
            await self.deadlines.set(event.being, now + self.timeout)
        await self._send_turn(event.being, conversation)

    async def on_replied(self, event: TurnReplied) -> None:
        being, turn = event.being, event.turn
        if turn.is_outreach and not (await self._bus.request(ReadProfile(being=being))).outreach:
            await self._transcript.change(
                being,
                lambda conversation: (
                    turn_taking.closed(conversation, turn, self._clock())
                    if conversation.holds(turn)
                    else conversation
                ),
            )

        async def answer(conversation: Conversation) -> Change[Conversation]:
            if not (conversation.redo and conversation.holds(turn)):
                return turn_taking.answer(conversation, event, self._clock())
            await self._forgetting.expect(being)
            return await self._edits.finish(conversation, conversation.redo, event, self._clock())

        conversation = await self._transcript.update(being, answer)
        if conversation.scrubbing and conversation.last and conversation.last.id == turn.id:
            conversation, _ = await self._forgetting.scrub(being)
        if (reply := await self._transcript.find(being, turn.id)) and reply.status != "deleted":
            state = State(**dict(event.state))
            await self._bus.send_frames(
                being, reply.public(), state, Typing(active=conversation.typing)
            )
            await self._bus.publish(TurnStored(**dict(event)), once=turn.id)
            if reply.media and reply.media.status == "pending":
                text, signals = event.photo_of or reply.text, event.state.signals
                fields = {"modality": reply.modality, "text": text, "signals": signals}
                request = MediaRequested(being=being, at=reply.at, turn=turn, **fields)
                await self._bus.publish(request, once=turn.id)
        await self._send_turn(being, conversation)

    async def on_stored(self, event: TurnStored) -> None:
        conversation = await self._transcript.conversation(event.being)
        await self._bus.publish_being_events(*being_events.of_turn(conversation, event))
        (metrics.OUTREACH if event.turn.is_outreach else metrics.TURNS).add(1)

    async def on_failed(self, event: TurnFailed) -> None:
        conversation = await self._transcript.change(
            event.being, lambda t: turn_taking.fail(t, event, self._clock())
        )
        await self._bus.send_frames(
            event.being, *conversation.errors, Typing(active=conversation.typing)
        )
        await self._send_turn(event.being, conversation)

    async def on_deadline(self, being: Being) -> None:
        def give_up(conversation: Conversation) -> Change[Conversation]:
            deadline = turn_taking.deadline(conversation, self.timeout)
            late = deadline is not None and deadline <= self._clock()
            return Change(
                turn_taking.mark_failed(conversation, TIMED_OUT) if late else conversation
            )

        conversation = await self._transcript.update(being, give_up)
        if deadline := turn_taking.deadline(conversation, self.timeout):
            await self.deadlines.set(being, deadline)
        elif any(error.code == TIMED_OUT.code for error in conversation.errors):
            await self._bus.send_frames(being, *conversation.errors, Typing(active=False))

    async def on_lost(self, event: TurnReceived | TurnPerceived) -> None:
        """With its own state out of reach, memory can only say so."""
        await self._bus.send_frames(
            event.being, *errors_for(INTERNAL, [event.id]), Typing(active=False)
        )

    async def _send_turn(self, being: Being, conversation: Conversation) -> None:
        if conversation.open is None or conversation.open.speaking:
            return
        traces = [
            each.trace
            for each in conversation.waiting
            if each.id in conversation.open.turn.reply_to
        ]
        with span("memory recall", traces[-1] if traces else None):
            await self._recall(being, conversation, conversation.open)

    async def _recall(self, being: Being, conversation: Conversation, opened: OpenTurn) -> None:
        turn = opened.turn
        context, pending = await self._context_builder.gather(being, conversation, opened)
        recalled = TurnRecalled(
            being=being,
            at=turn.opened_at,
            turn=turn,
            reading=opened.reading,
            relationship=opened.relationship.model_copy(update={"pending_foresight": pending}),
            context=context,
        )
        await self._bus.publish(recalled, once=turn.id)
