"""Tells a sentence that will still matter from one that passes.

It works as the other classifiers do, in their space. `training/fit_statements.py` fits it apart.
"""

from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from openher_models.reflex.classifiers import Floats, Wording, nearness, unit

Statement = Literal["lasting", "wish", "loss"]

WEIGHTS = Path(__file__).with_name("statements.npz")
KINDS: tuple[Statement, ...] = ("lasting", "wish", "loss")


class _Weights(NamedTuple):
    examples: Floats
    votes: Floats
    words: Floats
    thresholds: Floats


def kind_of(words: Wording, place: Floats) -> Statement | None:
    """The likeliest of the kinds that pass their thresholds."""
    weights = _weights()
    scores = nearness(weights.examples @ place) @ weights.votes
    scores += words.values @ weights.words[words.buckets]
    passing = [index for index in np.argsort(-scores) if scores[index] > weights.thresholds[index]]
    return KINDS[int(passing[0])] if passing else None


@cache
def _weights() -> _Weights:
    with np.load(WEIGHTS) as stored:
        weights = _Weights(*(stored[name].astype(np.float32) for name in _Weights._fields))
    return weights._replace(examples=unit(weights.examples))
