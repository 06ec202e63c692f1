"""Drives and their metabolism. Time is closed-form, so an idle being costs nothing."""

import math
from datetime import datetime, timedelta
from typing import Annotated

import numpy as np
from pydantic import AwareDatetime, Field

from openher_contracts.base import Contract
from openher_contracts.persona import GenomeSeed
from openher_contracts.vocabulary import OUTREACH_THRESHOLD, Appraisal, Drives
from openher_genome.arrays import DRIVES

MAX_FRUSTRATION = 5.0
HOUR = timedelta(hours=1)
CONNECTION, NOVELTY, EXPRESSION, SAFETY, PLAY = range(DRIVES)
# Any contact halves her hunger for company and for news, and leaves no more than this.
_AFTER_CONTACT = 0.5
_IRRITATION = {EXPRESSION: 0.5, SAFETY: 1.0}
_LONGEST_HOURS = 100 * 365 * 24
_APPRAISAL_WEIGHT = 0.6
_WORRIED_RATE = 0.03  # an hour: she misses them within about 17

PerDrive = Annotated[list[float], Field(min_length=DRIVES, max_length=DRIVES)]


class Metabolism(Contract):
    baseline: PerDrive
    frustration: PerDrive
    closeness: float = 0.0  # the depth of the relationship: a friend is missed sooner
    unanswered: int = 0  # each outreach that is ignored halves the pace of her hunger
    is_worried: bool = False  # they have just had a blow, so even a reserved one soon writes
    as_of: AwareDatetime

    @classmethod
    def at_rest(cls, temperament: GenomeSeed, at: datetime) -> "Metabolism":
        baseline = temperament.drive_baseline.values()
        return cls(baseline=baseline, frustration=[0.0] * DRIVES, as_of=at)

    @property
    def drives(self) -> Drives:
        return Drives.of(min(b + 0.15 * f, 1) for b, f in zip(self.baseline, self.frustration))  # noqa: B905


def _hunger_rates(state: Metabolism, temperament: GenomeSeed) -> dict[int, float]:
    engine = temperament.engine_params
    weight = (
        (0.4 + 0.6 * state.closeness) * (0.5 + state.baseline[CONNECTION]) / 2**state.unanswered
    )
    connection = engine.connection_hunger_k * weight / MAX_FRUSTRATION
    if state.is_worried and connection and not state.unanswered:
        connection = max(connection, _WORRIED_RATE)
    return {
        CONNECTION: connection,
        NOVELTY: engine.novelty_hunger_k / MAX_FRUSTRATION,
    }


def after_silence(state: Metabolism, temperament: GenomeSeed, *, until: datetime) -> Metabolism:
    """Hunger for company and for news grows, and the rest cools. Time counts only once."""
    if until <= state.as_of:
        return state
    hours = (until - state.as_of) / HOUR
    hunger = _hunger_rates(state, temperament)
    frustration = [
        MAX_FRUSTRATION - (MAX_FRUSTRATION - level) * math.exp(-hunger[drive] * hours)
        if drive in hunger
        else level * math.exp(-temperament.engine_params.frustration_decay * hours)
        for drive, level in enumerate(state.frustration)
    ]
    return state.but(frustration=frustration, as_of=until)


def after_message(
    state: Metabolism, temperament: GenomeSeed, appraisal: Appraisal, closeness: float
) -> Metabolism:
    """Feed or frustrate her drives. One that is often frustrated grows, then drifts back."""
    engine = temperament.engine_params
    change = np.array(appraisal.frustration())
    frustration = _fed(state) + _APPRAISAL_WEIGHT * change
    home = np.subtract(temperament.drive_baseline.values(), state.baseline)
    baseline = (
        state.baseline
        + engine.baseline_lr * np.where(change > 0, 0.5, 0.1) * change
        + engine.elasticity * home
    )
    return Metabolism(
        baseline=np.clip(baseline, 0.1, 0.95).tolist(),
        frustration=np.clip(frustration, 0, MAX_FRUSTRATION).tolist(),
        closeness=closeness,
        as_of=state.as_of,
    )


def after_contact(state: Metabolism) -> Metabolism:
    return state.but(frustration=_fed(state))


def after_outreach(state: Metabolism) -> Metabolism:
    return after_contact(state).but(unanswered=state.unanswered + 1)


def irritated(state: Metabolism) -> Metabolism:
    frustration = [
        min(level + _IRRITATION.get(drive, 0), MAX_FRUSTRATION)
        for drive, level in enumerate(state.frustration)
    ]
    return state.but(frustration=frustration)


def misses_them_at(state: Metabolism, temperament: GenomeSeed) -> datetime | None:
    """When her hunger for company will pass its threshold, if it ever will."""
    rate = _hunger_rates(state, temperament)[CONNECTION]
    hunger = state.frustration[CONNECTION]
    if hunger >= OUTREACH_THRESHOLD:
        return state.as_of
    way = math.log((MAX_FRUSTRATION - hunger) / (MAX_FRUSTRATION - OUTREACH_THRESHOLD))
    if way >= rate * _LONGEST_HOURS:
        return None
    return state.as_of + way / rate * HOUR + timedelta(milliseconds=1)


def _fed(state: Metabolism) -> list[float]:
    return [
        min(level / 2, _AFTER_CONTACT) if drive in (CONNECTION, NOVELTY) else level
        for drive, level in enumerate(state.frustration)
    ]


def temperature(state: Metabolism, temperament: GenomeSeed) -> float:
    """How unsettled she is: the size of the noise on her signals."""
    engine = temperament.engine_params
    return 2.5 * engine.temp_coeff * math.tanh(sum(state.frustration) / 2.5) + engine.temp_floor
