"""Takes notes when they fall due, and tells of the days on which the user has plans."""

from dataclasses import dataclass
from datetime import timedelta

from openher_contracts.base import Being
from openher_contracts.bus.events import DaysPlanned
from openher_memory.derived.facts.extractor import FactExtractor
from openher_memory.derived.facts.store import FactStore
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock


@dataclass(frozen=True, slots=True)
class NoteHandlers:
    bus: Bus
    clock: Clock
    fact_store: FactStore
    extractor: FactExtractor

    async def on_due(self, being: Being) -> None:
        """The days are told after every run, so that a crash loses none of them."""
        await self.extractor.on_due(being)
        knowledge = await self.fact_store.by_key(being.key)
        now = self.clock()
        yesterday = now.date() - timedelta(days=1)  # which is still today for some
        if days := {loop.on for loop in knowledge.loops if loop.on and loop.on >= yesterday}:
            planned = DaysPlanned(
                being=being, at=now, generation=knowledge.generation, days=sorted(days)
            )
            await self.bus.publish(planned)
