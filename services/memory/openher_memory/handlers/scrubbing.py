"""A scrub: carries a conversation's redaction to everything that was derived from it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from openher_contracts.base import Being
from openher_contracts.bus.broadcasts import Redacted
from openher_contracts.bus.commands import Forget
from openher_contracts.bus.events import Event, MediaRequested, MessageEvent, TurnEvent, TurnStored
from openher_contracts.memories import EverOSOutcome
from openher_memory.conversation import being_events, revisions
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation, Redaction
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.everos.sync import EverOSSync
from openher_memory.derived.facts.extractor import PAUSE
from openher_memory.derived.facts.fact import Fact
from openher_memory.derived.facts.finder import FactFinder
from openher_memory.derived.facts.state import Knowledge
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.facts.unlearning import after_removal
from openher_memory.derived.search.recall import Recall
from openher_memory.handlers.commit import SCRUB_AGAIN_AFTER, Committer
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock
from openher_runtime.files import FileStore
from openher_runtime.owners import DataOwners
from openher_runtime.schedule import Schedule
from openher_runtime.store import Change, Store


@dataclass(frozen=True, slots=True)
class Scrubber:
    """Each redaction is scrubbed at once, and again from the schedule `scrubs`."""

    bus: Bus
    clock: Clock
    store: Store
    owners: DataOwners
    transcript: Transcript
    files: FileStore
    fact_store: FactStore
    fact_finder: FactFinder
    recall: Recall
    everos: EverOSSync
    committer: Committer
    scrubs: Schedule
    deadlines: Schedule
    extractions: Schedule
    reminders: Schedule

    async def scrub(
        self, being: Being, *, then: Callable[[Conversation], Awaitable[Outcome]] | None = None
    ) -> EverOSOutcome:
        """Scrub the newest redaction, and return what became of EverOS's copy. Safe to repeat.

        `then` is decided along with the scrub's end, so what it sends goes before the next turn.
        """
        scrubbed = await self.transcript.conversation(being)
        if scrubbed.redaction is None:
            return "not used"
        if scrubbed.scrubbing:
            await self.scrubs.set(being, self.clock() + SCRUB_AGAIN_AFTER)
        everos_outcome = await self._scrub_everything(being, scrubbed, scrubbed.redaction)

        async def finish(conversation: Conversation) -> Outcome:
            outcome = revisions.finish_scrub(conversation, scrubbed, self.clock())
            return outcome.followed_by(await then(outcome.conversation)) if then else outcome

        await self.committer.commit_and_send(being, finish)
        if scrubbed.erased:  # that commit dropped her old pseudonyms
            await self.store.purge()
        return everos_outcome

    async def _scrub_everything(
        self, being: Being, conversation: Conversation, redaction: Redaction
    ) -> EverOSOutcome:
        await self._scrub_facts(being, conversation, redaction)
        await self.owners.forget(_forget_command(being, conversation, redaction), sender="memory")
        await self.files.delete_all(being, before_generation=conversation.generation)
        await self.files.delete(being, redaction.deleted)
        everos_outcome = await self.everos.forget(being, conversation)
        await self.bus.purge_events(being, lambda event: _is_void(event, conversation, redaction))
        await self.recall.remove_redacted(being.key)
        await self.bus.broadcast(Redacted(key=being.key))
        if conversation.seq == 0:
            await self._cancel_schedules(being)
        # Before the last commit, which drops the pseudonyms that these events are about.
        await self.bus.publish_being_events(*being_events.of_erasure(conversation))
        await self.store.purge()
        return everos_outcome

    async def _scrub_facts(
        self, being: Being, conversation: Conversation, redaction: Redaction
    ) -> None:
        hidden: list[str] = []

        async def touched(knowledge: Knowledge) -> set[int]:
            return await self.fact_finder.touched_by(
                being, knowledge, deleted=redaction.deleted, hidden=hidden, ids=redaction.facts
            )

        def unlearn(knowledge: Knowledge, facts: list[Fact]) -> Change[Knowledge]:
            if knowledge.revision >= conversation.revision:
                return Change(knowledge)
            return after_removal(
                knowledge.but(revision=conversation.revision),
                facts,
                from_seq=redaction.from_seq,
                deleted=redaction.deleted,
                hidden=hidden,
                ids=redaction.facts,
            )

        if redaction.is_start_over:
            fresh = Knowledge(generation=conversation.generation, revision=conversation.revision)
            await self.fact_store.clear(being, fresh)
        knowledge = await self.fact_store.by_key(being.key)
        if knowledge.revision < conversation.revision:
            gone = await self.transcript.at(being, redaction.gone or ())
            hidden += [each.id for each in gone if each.hidden]
            knowledge = await self.fact_store.update(being, unlearn, about=touched)
        # A summary may need writing again, the view filling, or a corrected plan its new day.
        if conversation.scrubbing and (knowledge.is_resummarising or knowledge.facts):
            await self.extractions.set(being, self.clock() + PAUSE)

    async def _cancel_schedules(self, being: Being) -> None:
        """Take an erased being off the schedules, which name her, unless she is talking again."""
        conversation = await self.transcript.conversation(being)
        if conversation.seq == 0:
            await self.deadlines.cancel(being)
            await self.extractions.cancel(being)
        if not conversation.reminders:
            await self.reminders.cancel(being)
            if (await self.transcript.conversation(being)).reminders:  # one was set meanwhile
                await self.reminders.set(being, self.clock())


@dataclass(frozen=True, slots=True)
class IndexScrubber:
    """Scrubs this replica's search indexes of redactions that other replicas made."""

    bus: Bus
    recall: Recall

    async def on_redacted(self, broadcast: Redacted) -> None:
        await self.recall.remove_redacted(broadcast.key)

    async def catch_up(self) -> None:
        """Scrub every index at the start, and whenever broadcasts may have been missed."""
        while True:
            self.bus.reconnected.clear()
            await self.recall.remove_all_redacted()
            await self.bus.reconnected.wait()


def _forget_command(being: Being, conversation: Conversation, redaction: Redaction) -> Forget:
    return Forget(
        being=being,
        generation=conversation.generation,
        from_seq=redaction.from_seq,
        through_seq=redaction.through_seq,
        seqs=None if redaction.gone is None else redaction.gone + redaction.thoughts,
        attempt=redaction.attempt,
    )


def _is_void(event: Event, conversation: Conversation, redaction: Redaction) -> bool:
    """Whether the redaction has overtaken an event, which may also hold the removed text."""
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
