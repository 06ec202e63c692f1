"""turn.stored → the work that follows a turn, for which no user waits."""

from dataclasses import dataclass

from openher_contracts.bus.events import TurnStored
from openher_memory.conversation import being_events
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.everos.sync import EverOSSync
from openher_memory.derived.facts.extractor import FactExtractor
from openher_runtime import metrics
from openher_runtime.bus import Bus


@dataclass(frozen=True, slots=True)
class AfterTurn:
    bus: Bus
    transcript: Transcript
    extractor: FactExtractor
    everos: EverOSSync

    async def on_stored(self, event: TurnStored) -> None:
        """Have facts and EverOS catch up, publish the turn's being events, and count it."""
        await self.extractor.schedule_run(event.being, event.turn.number)
        await self.everos.schedule_run(event.being)
        conversation = await self.transcript.conversation(event.being)
        await self.bus.publish_being_events(*being_events.of_turn(conversation, event))
        counter = metrics.TURNS if event.turn.cause == "message" else metrics.OUTREACH
        counter.add(1)
