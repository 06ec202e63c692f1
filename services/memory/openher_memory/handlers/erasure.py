"""Carries a redaction from the transcript to everything that was derived from it."""

from datetime import timedelta

from openher_contracts.base import Being
from openher_contracts.bus.broadcasts import Redacted
from openher_contracts.bus.commands import Forget
from openher_contracts.bus.events import Event, MediaRequested, MessageEvent, TurnEvent, TurnStored
from openher_contracts.frames import Deleted, Reload, ServerFrame, Typing
from openher_contracts.memories import EverOSOutcome
from openher_memory.conversation import being_events, revisions
from openher_memory.conversation.media import MediaStore
from openher_memory.conversation.state import Conversation, Redaction
from openher_memory.conversation.transcript import Decider
from openher_memory.derived.facts.extractor import PAUSE
from openher_memory.derived.facts.state import Fact, Knowledge
from openher_memory.derived.facts.unlearning import unlearned
from openher_memory.derived.prompt_context import ContextBuilder
from openher_runtime.schedule import Schedule
from openher_runtime.service import Runtime
from openher_runtime.store import Change

# By then, work that was in flight has landed, and is cleared by a second scrub.
_SECOND_LOOK = timedelta(seconds=10)


class Forgetting:
    def __init__(
        self,
        runtime: Runtime,
        context_builder: ContextBuilder,
        media_store: MediaStore,
        deadlines: Schedule,
        extractor: Schedule,
    ) -> None:
        self._runtime, self._bus = runtime, runtime.bus
        self._transcript, self._fact_store = context_builder.transcript, context_builder.fact_store
        self._recall, self._everos = context_builder.recall, context_builder.everos
        self._media_store = media_store
        self._deadlines = deadlines
        self._extractor = extractor
        self.schedule = Schedule(runtime.store, runtime.clock, "forgetting")

    async def expect(self, being: Being) -> None:
        """Call before saving a redaction, so that it is scrubbed even if this process dies."""
        await self.schedule.set(being, self._runtime.clock() + _SECOND_LOOK)

    async def begin(
        self, being: Being, redact: Decider, *, if_damaged: Decider | None = None
    ) -> Conversation:
        await self.expect(being)
        return await self._transcript.update(being, redact, if_damaged=if_damaged)

    async def scrub(self, being: Being) -> tuple[Conversation, EverOSOutcome]:
        """Safe to repeat."""
        conversation = await self._transcript.conversation(being)
        if (redaction := conversation.redaction) is None:
            return conversation, "not used"
        if conversation.scrubbing:  # working out the redaction may have outlasted the first alarm
            await self.expect(being)
        await self._scrub_knowledge(being, conversation, redaction)
        order = {
            "generation": conversation.generation,
            "seqs": None if redaction.gone is None else redaction.gone + redaction.thoughts,
            **redaction.model_dump(include={"from_seq", "through_seq", "attempt"}),
        }
        await self._runtime.owners.forget(Forget(being=being, **order), sender="memory")
        await self._media_store.scrub(being, conversation.generation, redaction.deleted)
        remote = await self._everos.forget(being, conversation)
        await self._bus.purge_events(being, lambda event: _is_void(event, conversation, redaction))
        await self._recall.revise(being.key)
        await self._bus.broadcast(Redacted(key=being.key))
        if conversation.seq == 0 and not (await self._transcript.conversation(being)).seq:
            await self._deadlines.cancel(being)  # they name a being, and so must go when she does
            await self._extractor.cancel(being)
        await self._bus.publish_being_events(*being_events.of_erasure(conversation))

        now, revision = self._runtime.clock(), conversation.revision
        done = await self._transcript.change(
            being, lambda old: revisions.scrubbed(old, revision, now)
        )
        await self._runtime.store.purge()
        if conversation.scrubbing:
            await self._bus.send_frames(
                being, *_frames(conversation, redaction), Typing(active=done.typing)
            )
        return done, remote

    async def _scrub_knowledge(
        self, being: Being, conversation: Conversation, redaction: Redaction
    ) -> None:
        def unlearn(knowledge: Knowledge, facts: list[Fact]) -> Change[Knowledge]:
            if knowledge.revision >= conversation.revision:
                return Change(knowledge)
            return unlearned(
                knowledge.but(revision=conversation.revision),
                facts,
                from_seq=redaction.from_seq,
                deleted=redaction.deleted,
                ids=redaction.facts,
            )

        if redaction.is_start_over:
            fresh = Knowledge(generation=conversation.generation, revision=conversation.revision)
            await self._fact_store.clear(being, fresh)
        knowledge = await self._fact_store.update(being, unlearn)
        if conversation.scrubbing and knowledge.resummarised is not None:
            await self._extractor.set(being, self._runtime.clock() + PAUSE)


def _frames(conversation: Conversation, redaction: Redaction) -> list[ServerFrame]:
    """What clients must hear of a redaction."""
    if redaction.is_start_over:
        return [Reload(started_over=True)]
    frames: list[ServerFrame] = [Deleted(ids=redaction.deleted)]
    if redaction.reworded:
        frames.append(Reload())
    return frames + [
        error for error in conversation.set_aside if error.code == revisions.FORGOTTEN.code
    ]


def _is_void(event: Event, conversation: Conversation, redaction: Redaction) -> bool:
    # No turn has opened since, so whatever has no epoch to judge it by is from before.
    just_started_over = redaction.is_start_over and conversation.scrubbing
    match event:
        case MessageEvent():
            is_older = conversation.is_void(event.epoch) if event.epoch else just_started_over
            return is_older or event.id in redaction.deleted
        case TurnEvent() if event.turn.generation < conversation.generation:
            return True
        case MediaRequested():
            return event.turn.id in redaction.deleted
        case TurnStored():
            return False
        case TurnEvent():
            return event.turn.attempt <= redaction.attempt
    return just_started_over
