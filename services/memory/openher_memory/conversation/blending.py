"""Makes one reading of the messages that one reply answers."""

from collections.abc import Mapping, Sequence

import numpy as np

from openher_contracts.vocabulary import Appraisal, Cue, Perception, Reading
from openher_memory.conversation.state import Waiting


def blend(messages: Sequence[Waiting], verdicts: Mapping[str, Reading]) -> Reading:
    """Average a burst into one remark, in which longer messages weigh more.

    A message with no verdict counts by its guess. Any message's cue counts, but a goodbye does
    only if it is their last word.
    """
    read = [
        (reading, each.length)
        for each in messages
        if (reading := verdicts.get(each.id, each.guess))
    ]
    readings = [reading for reading, _ in read]
    if len(readings) == 1:
        return readings[0]
    weights = np.sqrt([length for _, length in read])

    def mean(vectors: list[list[float]]) -> list[float]:
        return list(np.average(vectors, axis=0, weights=weights).round(6))

    earlier: set[Cue] = {cue for each in readings for cue in each.cues if cue != "leaving"}
    return Reading(
        perception=Perception.of(mean([each.perception.values() for each in readings])),
        appraisal=Appraisal.of(mean([each.appraisal.values() for each in readings])),
        source="model" if all(each.source == "model" for each in readings) else "reflex",
        cues=readings[-1].cues | earlier,
        days=next((each.days for each in reversed(readings) if each.days), None),
    )
