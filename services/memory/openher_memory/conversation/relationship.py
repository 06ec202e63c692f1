"""How one turn moves the relationship."""

import math

import numpy as np

from openher_contracts.vocabulary import Reading, Relationship

MAX_STEP = 0.099
_TIME_TOGETHER = 0.05
_COMING_BACK = 0.025  # of the way that is left


def moved(old: Relationship, reading: Reading, *, is_return: bool = False) -> Relationship:
    """Take one step of a moving average toward this turn's appraisal, a longer one in deep talk.

    Coming back to her counts in itself, so that weeks of light talk make a friend too.
    Each value slows as it nears its end, and no remark moves one by more than `MAX_STEP`.
    """
    seen = reading.perception
    felt = reading.appraisal
    alpha = float(np.clip(0.15 + 0.5 * seen.conversation_depth, 0.15, 0.65))

    loyalty = _COMING_BACK * (1 - seen.conflict_level) if is_return else 0

    def step(
        value: float, pull: float, *, up: float, down: float, lowest: float = 0, more: float = 0
    ) -> float:
        change = up * pull * (1 - value) if pull > 0 else down * pull * (value - lowest)
        return value + float(np.clip(alpha * change + more * (1 - value), -MAX_STEP, MAX_STEP))

    shared = _TIME_TOGETHER * seen.user_engagement * (1 - seen.conflict_level)
    return Relationship(
        relationship_depth=step(
            old.relationship_depth, felt.depth + shared, up=0.08, down=0.05, more=loyalty
        ),
        emotional_valence=step(old.emotional_valence, felt.valence, up=0.2, down=0.35, lowest=-1),
        trust_level=step(old.trust_level, felt.trust + shared, up=0.07, down=0.3, more=loyalty),
        pending_foresight=old.pending_foresight,
    )


def from_history(conversations: float) -> Relationship:
    """A cautious guess at where so many earlier conversations have left them."""
    closeness = 0.6 * (1 - math.exp(-conversations / 20))
    return Relationship(
        relationship_depth=closeness, emotional_valence=closeness / 2, trust_level=closeness
    )
