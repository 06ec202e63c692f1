"""A being's stored genome, and what a turn does to it."""

from datetime import datetime

import numpy as np

from openher_contracts.bus.commands import Forget
from openher_contracts.bus.events import Turn, TurnRecalled
from openher_contracts.vocabulary import BeingState, Perception, Relationship
from openher_genome import drives, mind, style
from openher_genome.arrays import SIGNALS
from openher_genome.birth import Birth
from openher_genome.mind import Mind
from openher_genome.style import Crystal
from openher_runtime.store import Document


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

    @classmethod
    def newborn(cls, birth: Birth, at: datetime, generation: int = 0) -> "Genome":
        newborn = Mind.newborn(birth, at)
        return cls(birth=birth, before=newborn, mind=newborn, generation=generation)

    @property
    def misses_them_at(self) -> datetime | None:
        return drives.misses_them_at(self.mind.metabolism, self.birth.temperament)

    def state(self, relationship: Relationship) -> BeingState:
        return BeingState(
            signals=mind.signals_of(self.mind, self.birth),
            drives=self.mind.metabolism.drives,
            relationship=relationship,
        )


def feel(genome: Genome, event: TurnRecalled) -> Genome:
    """Take one try at a turn. The same events give the same genome, even to the noise."""
    turn = event.turn
    reading = event.reading
    birth = genome.birth
    if turn.attempt <= genome.attempt:
        return genome
    first_try = turn.number > genome.number
    before = genome.mind if first_try else genome.before
    crystals = genome.crystals
    replies = [line for line in event.context.history if line.role == "being"]
    if first_try and genome.number and replies and turn.cause == "message":
        engine = birth.temperament.engine_params
        reward = mind.reward_of(reading)
        crystals = style.crystallised(
            crystals, before.perception, replies[-1], reward, engine, event.at
        )
    noise = np.random.default_rng([int(event.being.key, 16), turn.number]).standard_normal(SIGNALS)
    now = mind.after_silence(mind.no_later_than(before, event.at), birth, until=event.at)
    if turn.cause == "message":
        now = mind.after_message(now, birth, reading, event.relationship)
    now = mind.respond(now, birth, reading.perception, event.relationship, noise)
    return Genome(
        birth=birth,
        before=before,
        mind=now,
        crystals=crystals,
        generation=genome.generation,
        number=turn.number,
        attempt=turn.attempt,
    )


def reached_out(genome: Genome, turn: Turn) -> Genome:
    """Ease her hunger, once for an outreach that was really sent."""
    if (genome.generation, genome.number) != (turn.generation, turn.number) or genome.eased:
        return genome
    eased = mind.after_outreach(genome.mind, genome.birth)
    return genome.but(mind=eased, eased=True)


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
