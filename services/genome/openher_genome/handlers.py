"""turn.recalled → turn.felt, and a drive.tick when she comes to miss the user."""

from collections.abc import Callable
from datetime import datetime

from openher_contracts.base import Being
from openher_contracts.bus.commands import Forget, Reconsider, Reconsidered
from openher_contracts.bus.events import DriveTick, Turn, TurnFelt, TurnRecalled, TurnStored
from openher_contracts.bus.queries import Export, Exported, ReadState
from openher_contracts.bus.requests import Done
from openher_contracts.persona import Persona
from openher_contracts.vocabulary import BeingState
from openher_genome import mind, style
from openher_genome.birth import born
from openher_genome.drives import CONNECTION
from openher_genome.genome import Genome, as_judged, at_rest, feel, forget, reached_out, reconsider
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock, time_of_day
from openher_runtime.personas import PersonaCatalog
from openher_runtime.schedule import Schedule
from openher_runtime.store import Change, Documents


class GenomeHandlers:
    def __init__(
        self,
        bus: Bus,
        clock: Clock,
        personas: PersonaCatalog,
        genomes: Documents[Genome],
        hunger: Schedule,
    ) -> None:
        self._bus = bus
        self._clock = clock
        self._personas = personas
        self._genomes = genomes
        self._hunger = hunger

    async def on_recalled(self, event: TurnRecalled) -> None:
        """Work out how she feels in this turn, and publish it for the actor."""
        genome = await self._update(event.being, event.turn, lambda genome: feel(genome, event))
        if genome.attempt == event.turn.attempt:  # or else a later try has been felt
            felt = _felt(as_judged(genome, event), genome, await self._personas.get(event.being))
            await self._bus.publish(felt, once=event.turn.id)

    async def reconsider(self, command: Reconsider) -> Reconsidered:
        """Have her learn from the model's reading, and say how far it is from the reflex's."""
        turn = command.turn
        genome = await self._update(command.being, turn, lambda genome: reconsider(genome, command))
        if genome.attempt != turn.attempt:
            return Reconsidered(drift=0)
        return Reconsidered(
            drift=genome.drift,
            state=genome.state(command.relationship),
            shifted=genome.mind.upset == 1,
        )

    async def _update(self, being: Being, turn: Turn, change: Callable[[Genome], Genome]) -> Genome:
        """Change her genome in a turn, and with it the time at which she will miss them."""
        persona = await self._personas.get(being)

        async def step(stored: Genome | None) -> Change[Genome]:
            before = _living(stored, persona, turn.generation, turn.opened_at)
            genome = change(before)
            due = genome.misses_them_at
            if due and genome.mind is not before.mind and turn.cause == "message":
                await self._hunger.set(being, due, with_commit=True)
            return Change(genome)

        return (await self._genomes.update(being.key, step)).document

    async def on_stored(self, event: TurnStored) -> None:
        """Count what she wrote first as sent, and work out when she will next miss them."""
        key = event.being.key
        if event.turn.cause != "message" and (known := await self._genomes.get(key)):
            await self._genomes.update(
                key, lambda now: Change(reached_out(now or known, event.turn))
            )
            await self.on_hunger_due(event.being)

    async def on_hunger_due(self, being: Being) -> None:
        """Publish a `drive.tick` if she misses them by now, or else wait until she does."""
        genome = await self._genomes.get(being.key)
        now = self._clock()
        if genome is None or (due := genome.misses_them_at) is None:
            return None
        if now < due:
            return await self._hunger.set(being, due)
        metabolism = mind.after_silence(genome.mind, genome.birth, until=now).metabolism
        tick = DriveTick(
            being=being,
            at=now,
            attempt=genome.attempt,
            number=genome.number,
            hunger=metabolism.frustration[CONNECTION],
            unanswered=metabolism.unanswered,
        )
        await self._bus.publish(tick)

    async def read_state(self, query: ReadState) -> BeingState:
        now = self._clock()
        genome = await self._genomes.get(query.being.key)
        if genome is None or genome.generation < query.generation:
            genome = _newborn(await self._personas.get(query.being), query.generation, now)
        rested = at_rest(genome, query.relationship, now, time_of_day(now, query.timezone))
        return rested.state(query.relationship)

    async def forget(self, order: Forget) -> Done:
        key = order.being.key
        await self._genomes.delete(key, lambda genome: genome.generation < order.generation)
        if known := await self._genomes.get(key):
            await self._genomes.update(key, lambda genome: Change(forget(genome or known, order)))
        else:
            await self._hunger.cancel(order.being)
        return Done()

    async def export(self, query: Export) -> Exported:
        return Exported(parts={"genome": await self._genomes.get(query.being.key)})


def _living(stored: Genome | None, persona: Persona, generation: int, at: datetime) -> Genome:
    """Return the stored genome, unless there is none or the user has since started over."""
    if stored and stored.generation >= generation:
        return stored
    return _newborn(persona, generation, at)


def _newborn(persona: Persona, generation: int, at: datetime) -> Genome:
    return Genome.newborn(born(persona.birth_seed, persona.genome_seed), at, generation)


def _felt(event: TurnRecalled, genome: Genome, persona: Persona) -> TurnFelt:
    crystals = genome.crystals
    if genome.mind.gravity == "grave":
        moment = style.MOMENTS["low"]
        crystals = ()  # most are from lighter days
    elif event.turn.cause == "message":
        moment = style.point_of(event.reading.perception)
    else:
        moment = style.MOMENTS["reaching_out"]
    temperament = genome.birth.temperament.engine_params
    return TurnFelt(
        being=event.being,
        at=event.at,
        turn=event.turn,
        state=genome.state(event.relationship),
        context=event.context,
        examples=style.examples(
            persona.examples, crystals, moment, temperament, event.at, event.turn.number
        ),
        usual=mind.usual_signals(genome.birth),
        gravity=genome.mind.gravity,
        shifted=genome.mind.upset == 1 and event.turn.cause == "message",
    )
