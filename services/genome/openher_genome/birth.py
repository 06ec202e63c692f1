"""Birth from a seed, and the upbringing that makes a random network fit for company."""

from functools import lru_cache

import numpy as np

from openher_contracts.base import Contract
from openher_contracts.persona import GenomeSeed
from openher_contracts.vocabulary import Signals
from openher_genome import network
from openher_genome.arrays import DRIVES, RECURRENT, Floats, HiddenLayer, OutputLayer
from openher_genome.network import SENSES

# One payoff serves every persona: what each sense, from -1 to 1, pays for each signal.
_CLOSENESS = {"warmth": 0.28, "initiative": 0.3, "vulnerability": 0.32}
_PAYS: dict[str, dict[str, float]] = {
    "connection": {"warmth": 0.9, "initiative": 0.5},
    "novelty": {"curiosity": 0.6},
    "expression": {"directness": 0.4, "depth": 0.2},
    "safety": {"vulnerability": -0.3, "defiance": 0.3},
    "play": {"playfulness": 0.9},
    "user_emotion": {"playfulness": 0.5},
    "topic_intimacy": {"vulnerability": 0.2},
    "conversation_depth": {"depth": 0.6},
    "user_engagement": {"initiative": 0.1},
    "conflict_level": {"defiance": 0.6, "warmth": -0.3, "playfulness": -0.2},
    "novelty_level": {"curiosity": 0.5},
    "user_vulnerability": {"warmth": 0.3, "playfulness": -0.3, "defiance": -0.15},
    "relationship_depth": _CLOSENESS,
    "emotional_valence": _CLOSENESS,
    "trust_level": _CLOSENESS,
    "pending_foresight": {"initiative": 0.2},
}
_PAYOFF = np.array(
    [[_PAYS.get(sense, {}).get(signal, 0.0) for signal in Signals.model_fields] for sense in SENSES]
)
# The moment at which nothing pays, in the order of SENSES.
_ORDINARY = network.centred(
    np.array([0.55] * 5 + [0.1, 0.25, 0.5, 0.25, 0.5, 0.05, 0.3, 0.15] + [0.2, 0.1, 0.2, 0])
)
_COST_OF_STRAYING = 2.0
_LESSONS = 150
_ENCOUNTERS_A_LESSON = 80
_NOISE = 0.05
_RATE = 2.0


class Birth(Contract):
    """What she was born with. It is stored with her, so no later edit or upgrade changes it."""

    temperament: GenomeSeed
    hidden: HiddenLayer
    output: OutputLayer


@lru_cache(256)
def born(seed: int, temperament: GenomeSeed) -> Birth:
    rng = np.random.default_rng(seed)
    hidden, innate = network.random_layers(rng)
    baseline = np.array(temperament.drive_baseline.values())
    output = _brought_up(hidden, innate, baseline, rng)
    return Birth(temperament=temperament, hidden=hidden, output=output)


def _encounters(baseline: Floats, rng: np.random.Generator, count: int) -> Floats:
    """Moments of every kind, with people at every distance."""
    senses = rng.random((count, len(SENSES)))
    senses[:, :DRIVES] = np.clip(baseline + rng.normal(0.08, 0.18, (count, DRIVES)), 0, 1)
    for name in ("user_emotion", "emotional_valence"):
        senses[:, SENSES.index(name)] = rng.triangular(-1, 0.3, 1, count)
    for name, rarity in [
        ("conflict_level", 4),
        ("user_vulnerability", 2),
        ("pending_foresight", 4),
    ]:
        senses[:, SENSES.index(name)] **= rarity
    closeness = rng.uniform(-0.2, 1.1, count)
    for name in ("relationship_depth", "trust_level"):
        senses[:, SENSES.index(name)] = np.clip(closeness + rng.normal(0, 0.15, count), 0, 1)
    return senses


def _brought_up(
    layer: Floats, innate: Floats, baseline: Floats, rng: np.random.Generator
) -> Floats:
    """Reward-modulated Hebbian learning: (change in payoff) × (noise) × (hidden activity)."""
    output = innate
    count = _ENCOUNTERS_A_LESSON
    recurrent: Floats = np.zeros((count, RECURRENT))
    for lesson in range(_LESSONS):
        senses = _encounters(baseline, rng, count)
        hidden = network.hidden_activity(layer, senses, recurrent)
        pays = (network.centred(senses) - _ORDINARY) @ _PAYOFF
        by_nature = network.signals(innate, hidden)
        response = network.signals(output, hidden)
        noise = rng.normal(0, _NOISE, response.shape)
        gain = _payoff(response + noise, pays, by_nature) - _payoff(response, pays, by_nature)
        credit = gain[:, None] * noise / _NOISE**2
        rate = _RATE * (1 - lesson / _LESSONS) / count
        output = output + rate * credit.T @ np.c_[hidden, np.ones(count)] / 4
        recurrent = hidden[:, :RECURRENT]
    return output


def _payoff(response: Floats, pays: Floats, innate: Floats) -> Floats:
    payoff: Floats = (pays * response - _COST_OF_STRAYING * (response - innate) ** 2).sum(axis=1)
    return payoff
