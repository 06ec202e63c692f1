"""A being's stored genome, and what a turn does to it."""

from datetime import datetime

import numpy as np

from openher_contracts.base import Being, Contract
from openher_contracts.bus.commands import Forget, Reconsider
from openher_contracts.bus.events import Turn, TurnRecalled
from openher_contracts.vocabulary import BeingState, Perception, Reading, Relationship, Signals
from openher_genome import drives, mind, style
from openher_genome.arrays import SIGNALS
from openher_genome.birth import Birth
from openher_genome.mind import Mind
from openher_genome.style import Crystal
from openher_runtime.store import Document


class Correction(Contract):
    """The model's reading of a try that opened on the reflex's."""

    attempt: int
    reading: Reading
    relationship: Relationship
    drafted_on: Signals | None = None  # what the actor was told, if the try had been felt
    was_subdued: bool = False  # those signals were held down for a heavy moment


class Genome(Document):
    """A being's stored nature and state of mind.

    `before` is her mind as turn `number` found it. Every try at that turn starts there.
    """

    birth: Birth
    before: Mind
    mind: Mind
    crystals: tuple[Crystal, ...] = ()
    generation: int = 0
    number: int = 0
    attempt: int = 0
    eased: bool = False
    correction: Correction | None = None
    rated: int | None = None  # the seq of the reply that this turn's message follows
    reward: float = 0.0  # which that message gave it

    @classmethod
    def newborn(cls, birth: Birth, at: datetime, generation: int = 0) -> "Genome":
        newborn = Mind.newborn(birth, at)
        return cls(birth=birth, before=newborn, mind=newborn, generation=generation)

    @property
    def misses_them_at(self) -> datetime | None:
        return drives.misses_them_at(self.mind.metabolism, self.birth.temperament)

    @property
    def drift(self) -> float:
        """The most that corrections have moved a signal from under her draft.

        A draft that is too grave does no harm, so then playfulness does not count.
        """
        if self.correction is None or self.correction.drafted_on is None:
            return 0.0
        now = mind.signals_of(self.mind, self.birth)
        drafted_on = self.correction.drafted_on
        if self.correction.was_subdued:
            now = now.but(playfulness=drafted_on.playfulness)
        return float(np.abs(np.subtract(now.values(), drafted_on.values())).max())

    def state(self, relationship: Relationship) -> BeingState:
        return BeingState(
            signals=mind.signals_of(self.mind, self.birth),
            drives=self.mind.metabolism.drives,
            relationship=relationship,
        )


def feel(genome: Genome, event: TurnRecalled) -> Genome:
    """Take one try at a turn. The same events give the same genome, even to the noise."""
    turn = event.turn
    if turn.attempt <= genome.attempt or turn.generation < genome.generation:
        return genome
    if turn.number > genome.number:
        genome = _next_turn(genome, event)
    event = as_judged(genome, event)
    felt = _felt(genome, event.being, turn, event.reading, event.relationship)
    return felt.but(attempt=turn.attempt, eased=False)


def reconsider(genome: Genome, command: Reconsider) -> Genome:
    """Feel the newest try again by the model's reading. One that is still to come will use it."""
    turn = command.turn
    if turn.attempt < genome.attempt or turn.generation < genome.generation:
        return genome
    correction = Correction(
        attempt=turn.attempt, reading=command.reading, relationship=command.relationship
    )
    if (turn.attempt, turn.number) != (genome.attempt, genome.number):
        return genome.but(correction=correction)
    drafted_on = mind.signals_of(genome.mind, genome.birth)
    was_subdued = genome.mind.gravity is not None
    if (earlier := genome.correction) and earlier.attempt == turn.attempt:
        if earlier.but(drafted_on=None, was_subdued=False) == correction:
            return genome
        if earlier.drafted_on:
            drafted_on = earlier.drafted_on
            was_subdued = earlier.was_subdued
    felt = _felt(genome, command.being, turn, command.reading, command.relationship)
    return felt.but(correction=correction.but(drafted_on=drafted_on, was_subdued=was_subdued))


def as_judged(genome: Genome, event: TurnRecalled) -> TurnRecalled:
    """The event with the model's reading, if that has overtaken it."""
    correction = genome.correction
    if correction and correction.attempt == event.turn.attempt:
        return event.but(reading=correction.reading, relationship=correction.relationship)
    return event


def _next_turn(genome: Genome, event: TurnRecalled) -> Genome:
    """Make the last turn final. Only now is its reward sure, so only now may a reply be kept."""
    replies = [line for line in event.context.history if line.role == "being"]
    crystals = genome.crystals
    if rated := next((each for each in replies if each.seq == genome.rated), None):
        engine = genome.birth.temperament.engine_params
        moment = genome.before.perception
        crystals = style.crystallised(crystals, moment, rated, genome.reward, engine, event.at)
    if wishes := event.context.notebook.wishes:
        crystals = style.since(crystals, max(each.at for each in wishes))
    rates_a_reply = genome.number and replies and event.turn.cause == "message"
    return genome.but(
        before=genome.mind,
        crystals=crystals,
        number=event.turn.number,
        rated=replies[-1].seq if rates_a_reply else None,
    )


def _felt(
    genome: Genome, being: Being, turn: Turn, reading: Reading, relationship: Relationship
) -> Genome:
    """The genome with the mind that this reading makes of `before`."""
    birth = genome.birth
    at = turn.opened_at
    noise = np.random.default_rng([int(being.key, 16), turn.number]).standard_normal(SIGNALS)
    now = mind.after_silence(mind.no_later_than(genome.before, at), birth, until=at)
    if turn.cause == "message":
        now = mind.after_message(now, birth, reading, relationship)
    now = mind.respond(now, birth, reading.perception, relationship, noise)
    return genome.but(mind=now, reward=mind.reward_of(reading))


def reached_out(genome: Genome, turn: Turn) -> Genome:
    """Ease her hunger, once for an outreach or a reminder that was really sent."""
    if (genome.generation, genome.number) != (turn.generation, turn.number) or genome.eased:
        return genome
    if turn.cause == "reminder":
        return genome.but(mind=mind.after_reminder(genome.mind), eased=True)
    return genome.but(mind=mind.after_outreach(genome.mind, genome.birth), eased=True)


def forget(genome: Genome, order: Forget) -> Genome:
    """Drop the style examples that were removed, or echo a removal, and void turns under way."""
    seqs = range(order.from_seq, order.through_seq + 1) if order.seqs is None else order.seqs
    crystals = tuple(each for each in genome.crystals if each.seq not in seqs)
    attempt = max(genome.attempt, order.attempt)
    return genome.but(crystals=crystals, attempt=attempt)


def at_rest(
    genome: Genome, relationship: Relationship, now: datetime, time_of_day: float
) -> Genome:
    """How she would meet an unremarkable moment now. Looking changes nothing that is stored."""
    rested = mind.after_silence(genome.mind, genome.birth, until=now)
    moment = Perception(time_of_day=time_of_day)
    calm = mind.respond(rested, genome.birth, moment, relationship, np.zeros(SIGNALS))
    return genome.but(mind=calm)
