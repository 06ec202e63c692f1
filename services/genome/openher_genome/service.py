"""turn.recalled → turn.felt, and a drive.tick when she comes to miss the user"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime

from openher_contracts.base import Being
from openher_contracts.bus.commands import ForgetInGenome
from openher_contracts.bus.events import DriveTick, TurnFelt, TurnRecalled, TurnStored
from openher_contracts.bus.queries import Dump, ExportGenome, ReadState
from openher_contracts.bus.requests import Done
from openher_contracts.vocabulary import BeingState
from openher_genome import mind, style
from openher_genome.birth import born
from openher_genome.drives import CONNECTION
from openher_genome.genome import Genome, at_rest, feel, forget, reached_out
from openher_runtime.clock import time_of_day
from openher_runtime.schedule import Schedule
from openher_runtime.service import Runtime
from openher_runtime.store import Change, Documents
from openher_runtime.tasks import running


class Genomes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._documents = Documents(runtime.store, "genome", Genome)
        self.schedule = Schedule(runtime.store, runtime.clock, "hunger")

    async def on_recalled(self, event: TurnRecalled) -> None:
        being = event.being

        def step(stored: Genome | None) -> Change[Genome]:
            return Change(feel(self._living(stored, being, event.turn.generation, event.at), event))

        genome = (await self._documents.update(being.key, step)).document
        if genome.attempt != event.turn.attempt:
            return
        if not event.turn.is_outreach and (due := genome.misses_them_at):
            await self.schedule.set(being, due)
        moment = style.point_of(event.reading.perception)
        examples = style.nearest(
            self._runtime.personas[being.persona].examples,
            genome.crystals,
            style.MOMENTS["reaching_out"] if event.turn.is_outreach else moment,
            genome.birth.temperament.engine_params,
            event.at,
        )
        felt = TurnFelt(
            being=being,
            at=event.at,
            turn=event.turn,
            state=genome.state(event.relationship),
            context=event.context,
            examples=examples,
            shifted=genome.mind.upset == 1 and not event.turn.is_outreach,
        )
        await self._runtime.bus.publish(felt, once=event.turn.id)

    async def on_stored(self, event: TurnStored) -> None:
        key, turn = event.being.key, event.turn
        if turn.is_outreach and (known := await self._documents.get(key)):
            await self._documents.update(key, lambda now: Change(reached_out(now or known, turn)))
            await self.on_due(event.being)

    async def on_due(self, being: Being) -> None:
        genome, now = await self._documents.get(being.key), self._runtime.clock()
        if genome is None or (due := genome.misses_them_at) is None:
            return None
        if now < due:
            return await self.schedule.set(being, due)
        metabolism = mind.after_silence(genome.mind, genome.birth, until=now).metabolism
        hunger = metabolism.frustration[CONNECTION]
        await self._runtime.bus.publish(
            DriveTick(
                being=being,
                at=now,
                attempt=genome.attempt,
                hunger=hunger,
                unanswered=metabolism.unanswered,
            )
        )

    async def state(self, query: ReadState) -> BeingState:
        being, now = query.being, self._runtime.clock()
        genome = self._living(await self._documents.get(being.key), being, query.generation, now)
        rested = at_rest(genome, query.relationship, now, time_of_day(now, query.timezone))
        return rested.state(query.relationship)

    async def forget(self, order: ForgetInGenome) -> Done:
        key = order.being.key
        await self._documents.delete(key, lambda genome: genome.generation < order.generation)
        if known := await self._documents.get(key):
            await self._documents.update(key, lambda genome: Change(forget(genome or known, order)))
        else:
            await self.schedule.cancel(order.being)
        return Done()

    async def export(self, query: ExportGenome) -> Dump:
        genome = await self._documents.get(query.being.key)
        return Dump(document=genome.model_dump(mode="json") if genome else None)

    def _living(self, stored: Genome | None, being: Being, generation: int, at: datetime) -> Genome:
        if stored and stored.generation >= generation:
            return stored
        persona = self._runtime.personas[being.persona]
        return Genome.newborn(born(persona.birth_seed, persona.genome_seed), at, generation)


@asynccontextmanager
async def serve(runtime: Runtime) -> AsyncIterator[None]:
    genomes = Genomes(runtime)
    await runtime.bus.answer(ReadState, genomes.state)
    await runtime.bus.answer(ForgetInGenome, genomes.forget)
    await runtime.bus.answer(ExportGenome, genomes.export)
    await runtime.bus.on("genome", TurnRecalled, genomes.on_recalled, give_up=runtime.fail_turn)
    await runtime.bus.on("genome", TurnStored, genomes.on_stored)
    async with running(genomes.schedule.run(genomes.on_due)):
        yield
