from functools import reduce

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from openher_contracts.vocabulary import Appraisal, Perception, Reading, Relationship
from openher_memory.conversation.relationship import moved

UNIT = st.floats(0, 1)
SIGNED = st.floats(-1, 1)
DEEP = Perception(conversation_depth=0.7)
WARM = Reading(perception=DEEP, appraisal=Appraisal(depth=0.6, trust=0.6, valence=0.5))
HOSTILE = Reading(
    perception=Perception(conflict_level=0.8), appraisal=Appraisal(trust=-0.6, valence=-0.8)
)


@given(
    st.tuples(UNIT, SIGNED, UNIT, UNIT), st.tuples(SIGNED, *[UNIT] * 7), st.tuples(*[SIGNED] * 8)
)
def test_no_remark_moves_the_relationship_by_more_than_a_tenth(old, seen, felt):
    reading = Reading(perception=Perception.of(seen), appraisal=Appraisal.of(felt))
    assert np.abs(np.subtract(moved(Relationship.of(old), reading).values(), old)).max() <= 0.1


def test_history_counts_and_trust_is_slower_to_earn_than_to_lose():
    close = reduce(moved, [WARM] * 50, Relationship())
    hurt = reduce(moved, [HOSTILE] * 20, close)
    mended = reduce(moved, [WARM] * 20, hurt)

    assert min(close.relationship_depth, close.trust_level) > 0.4
    assert hurt.emotional_valence < 0 < 0.4 < mended.emotional_valence
    assert mended.trust_level < close.trust_level


def test_coming_back_day_after_day_makes_a_friend_even_of_light_talk():
    daily = steady = Relationship()
    for _ in range(25):
        daily = moved(daily, Reading(), is_return=True)
        steady = moved(steady, Reading())

    assert min(daily.relationship_depth, daily.trust_level) > 0.4
    assert steady.relationship_depth < 0.1
