"""One turn in her life: learn from how the last reply went down, then feel this moment."""

import math
from datetime import datetime

import numpy as np
from pydantic import AwareDatetime

from openher_contracts.base import Contract
from openher_contracts.vocabulary import Gravity, Perception, Reading, Relationship, Signals
from openher_genome import drives, gravity, network
from openher_genome.arrays import (
    HIDDEN,
    RECURRENT,
    SIGNALS,
    Floats,
    OutputLayer,
    PerSignal,
    PerUnit,
)
from openher_genome.birth import Birth
from openher_genome.drives import HOUR, Metabolism
from openher_genome.gravity import Burden

_PLASTICITY = 0.015
_RELAXATION = 0.0025
# Even the calmest vary a little, or they could never find out what pleases.
_LEAST_JITTER = 0.1
_HEBBIAN_GAIN = np.array([0.3] * HIDDEN + [3.0])
# Where a phase shift pushes the signals: a guarded nature withdraws, a bold one flares up.
_WITHDRAWN = np.array([0.3, -1.2, -1.2, -1.2, -0.3, -1.0, 0.6, -0.8])
_FLARED = np.array([1.2, 0.3, -1.2, 0.3, 0.0, -1.0, 1.4, -0.5])
_STING = 0.4  # being ignored, as a share of a phase shift
_MOOD_KEPT_A_TURN = 0.75
_STRAIN_KEPT_A_TURN = 0.9
_A_STRANGERS_MOMENT = [*Perception().values(), *Relationship().values()]


class Mind(Contract):
    """All that changes in her. `hidden` and `noise` are the trace of her last response."""

    metabolism: Metabolism
    output: OutputLayer
    hidden: PerUnit
    noise: PerSignal
    usual_reward: float = 0.0
    usual_surprise: float = 1.0
    strain: float = 0.0  # bad turns, piling up toward a phase shift
    upset: float = 0.0  # 1 at a phase shift, and relaxing afterwards
    perception: Perception = Perception()
    ignored_at: AwareDatetime | None = None  # when an outreach will count as unanswered
    burden: Burden = Burden()  # the user's

    @property
    def gravity(self) -> Gravity | None:
        return self.burden.at(self.metabolism.as_of)

    @classmethod
    def newborn(cls, birth: Birth, at: datetime) -> "Mind":
        return cls(
            metabolism=Metabolism.at_rest(birth.temperament, at),
            output=birth.output,
            hidden=np.zeros(HIDDEN),
            noise=np.zeros(SIGNALS),
        )


def reward_of(reading: Reading) -> float:
    """The fall in frustration that a message brings."""
    return -sum(reading.appraisal.frustration())


def no_later_than(mind: Mind, now: datetime) -> Mind:
    """Move her time back with a clock that was set back, so that it does not stand still."""
    if mind.metabolism.as_of <= now:
        return mind
    metabolism = mind.metabolism.but(as_of=now)
    return mind.but(metabolism=metabolism, ignored_at=None)


def after_silence(mind: Mind, birth: Birth, *, until: datetime) -> Mind:
    if mind.ignored_at and mind.ignored_at <= until:
        mind = _cooled(mind, birth, mind.ignored_at)
        mind = mind.but(
            metabolism=drives.irritated(mind.metabolism),
            upset=max(mind.upset, _STING),
            ignored_at=None,
        )
    return _cooled(mind, birth, until)


def after_outreach(mind: Mind, birth: Birth) -> Mind:
    """Writing eases her hunger. She then waits a tenth of the time until it returns."""
    metabolism = drives.after_outreach(mind.metabolism)
    now = metabolism.as_of
    again = drives.misses_them_at(metabolism, birth.temperament)
    ignored_at = again and now + (again - now) / 10
    return mind.but(metabolism=metabolism, ignored_at=ignored_at)


def after_reminder(mind: Mind) -> Mind:
    """It is contact too, so no outreach follows on its heels. But it asks for no answer."""
    return mind.but(metabolism=drives.after_contact(mind.metabolism))


def _cooled(mind: Mind, birth: Birth, until: datetime) -> Mind:
    metabolism = drives.after_silence(mind.metabolism, birth.temperament, until=until)
    hours = (metabolism.as_of - mind.metabolism.as_of) / HOUR
    kept = math.exp(-birth.temperament.engine_params.frustration_decay * hours)
    return mind.but(metabolism=metabolism, strain=mind.strain * kept, upset=mind.upset * kept)


def after_message(mind: Mind, birth: Birth, reading: Reading, relationship: Relationship) -> Mind:
    """Learn from a message, which rewards or punishes what her last response did differently."""
    engine = birth.temperament.engine_params
    reward = reward_of(reading)
    surprise = reward - mind.usual_reward
    # Measured against the usual surprise, a reserved user's hints teach as much as loud praise.
    advantage = np.clip(surprise / (mind.usual_surprise + 0.05), -3, 3)
    credit = _PLASTICITY * math.sqrt(engine.hebbian_lr) * advantage * mind.noise
    output = mind.output + np.outer(credit, _HEBBIAN_GAIN * np.append(mind.hidden, 1))
    strain = max(_STRAIN_KEPT_A_TURN * mind.strain + min(-reward, 1), 0)
    shifted = strain > engine.phase_threshold
    metabolism = drives.after_message(
        mind.metabolism, birth.temperament, reading.appraisal, relationship.relationship_depth
    )
    burden = gravity.after_message(mind.burden, reading, metabolism.as_of)
    return Mind(
        metabolism=metabolism.but(is_worried=burden.is_fresh(metabolism.as_of)),
        output=output + _RELAXATION * (birth.output - output),
        hidden=mind.hidden,
        noise=mind.noise,
        usual_reward=mind.usual_reward + 0.1 * surprise,
        usual_surprise=mind.usual_surprise + 0.1 * (abs(surprise) - mind.usual_surprise),
        strain=0.0 if shifted else strain,
        upset=1.0 if shifted else _MOOD_KEPT_A_TURN * mind.upset,
        perception=mind.perception,
        burden=burden,
    )


def respond(
    mind: Mind, birth: Birth, perception: Perception, relationship: Relationship, noise: Floats
) -> Mind:
    """Run her network on this moment. `noise` is standard normal, one value a signal."""
    senses = [*mind.metabolism.drives.values(), *perception.values(), *relationship.values()]
    hidden = network.hidden_activity(birth.hidden, np.array(senses), mind.hidden[:RECURRENT])
    return Mind(**dict(mind) | {"hidden": hidden, "noise": noise, "perception": perception})


def signals_of(mind: Mind, birth: Birth) -> Signals:
    """The signals of her last response."""
    guarded = birth.temperament.drive_baseline.safety
    mood = mind.upset * (guarded * _WITHDRAWN + (1 - guarded) * _FLARED)
    jitter = _LEAST_JITTER + 2 * drives.temperature(mind.metabolism, birth.temperament)
    signals = Signals.of(network.signals(mind.output, mind.hidden, mood + jitter * mind.noise))
    return gravity.subdued(signals, mind.gravity)


def usual_signals(birth: Birth) -> Signals:
    """How she was born to meet a stranger, at an unremarkable moment."""
    senses = [*birth.temperament.drive_baseline.values(), *_A_STRANGERS_MOMENT]
    hidden = network.hidden_activity(birth.hidden, np.array(senses), np.zeros(RECURRENT))
    return Signals.of(network.signals(birth.output, hidden))
