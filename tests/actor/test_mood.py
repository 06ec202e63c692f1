"""The words that her signals become."""

import re
from itertools import product

import numpy as np
import pytest

from openher_actor.prompts.manner import directions
from openher_contracts.vocabulary import Relationship, Signals
from openher_genome import mind
from openher_genome.birth import born
from openher_genome.mind import Mind
from openher_genome.situations import FRIEND, STRANGER, responses
from tests.support.system import START

ANY_SIGNALS = [Signals.of(each) for each in np.random.default_rng(0).random((500, 8))]
AT_ODDS = [
    ("Only respond|Keep it short", "Show interest|ask what you"),
    ("Be warm|affectionate", "Say little of how|feelings to yourself"),
    ("cool and distant|reserved", "you feel show"),
]


def lines(persona, relationship):
    birth = born(persona.birth_seed, persona.genome_seed)
    rows = responses(Mind.newborn(birth, START), birth, relationship)
    return [directions(Signals.of(row), mind.usual_signals(birth), most=4) for row in rows]


def test_no_line_pulls_against_itself():
    for signals, pair in product(ANY_SIGNALS, AT_ODDS):
        line = directions(signals, most=8)
        assert not all(re.search(each, line) for each in pair), line


@pytest.mark.parametrize("gravity", ["low", "grave"])
def test_no_line_is_light_at_a_heavy_moment(gravity):
    for signals in ANY_SIGNALS:
        line = directions(signals, gravity=gravity, most=8)
        assert not re.search("playful|tease|everyday|easy-going|light", line), line


def test_every_persona_is_told_something_else_for_a_friend_than_for_a_stranger(personas):
    for persona in personas.values():
        pairs = zip(lines(persona, STRANGER), lines(persona, FRIEND), strict=True)
        assert all(stranger != friend for stranger, friend in pairs), persona.id


@pytest.mark.parametrize("id", ["kai", "vivian", "rex"])
def test_a_reserved_persona_thaws(personas, id):
    said = lines(personas[id], Relationship.of([0.45, 0.6, 0.4, 0]))

    assert sum(bool(re.search("Be warm|you feel show", each)) for each in said) > len(said) / 2
    assert not any("reserved" in each for each in said)
