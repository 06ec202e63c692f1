"""The fifteen small whole numbers in which both the model and the reflex judge a message."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from openher_contracts.vocabulary import Appraisal, Perception, Reading

GROUPS = {"seen": 7, "needs": 5, "bond": 3}  # how many scores each has
_LOWEST = np.array([-9] + [0] * 6 + [-3] * 8)
_HIGHEST = np.array([9] * 7 + [3] * 8)


def reading(
    scores: Sequence[float], *, time_of_day: float, source: Literal["model", "reflex"]
) -> Reading:
    """Scale the scores into a reading. Those out of range count as the nearest end of it."""
    scaled = np.clip(scores, _LOWEST, _HIGHEST) / _HIGHEST
    seen, needs, bond = np.split(scaled, [7, 12])
    return Reading(
        perception=Perception.of(np.insert(seen, 2, time_of_day)),
        appraisal=Appraisal.of([*-needs, *bond]),  # a need that is fed is less frustrated
        source=source,
    )
