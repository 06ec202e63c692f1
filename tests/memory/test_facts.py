import random

import pytest

from openher_memory.derived.facts.fact import Fact, Finding, with_findings
from openher_memory.derived.facts.state import Knowledge, change_of_facts
from tests.support.system import START


@pytest.mark.parametrize("seed", range(5))
def test_an_index_of_any_age_is_told_of_every_text_that_has_changed(seed):
    rng = random.Random(seed)
    knowledge = Knowledge()
    facts = {}
    editions = {0: {}}
    for _ in range(60):
        seq = rng.choice([len(facts) + 1, rng.randint(1, len(facts) + 1)])
        text = rng.choice(["bees", "tea"])
        closed = rng.random() < 0.5
        after = facts | {seq: Fact(seq=seq, id=str(seq), text=text, at=START, closed=closed)}
        knowledge = change_of_facts(knowledge, [*facts.values()], [*after.values()]).document
        facts = after
        texts = {seq: fact.text for seq, fact in facts.items()}
        editions[knowledge.edition] = texts

        for edition, old in editions.items():
            assert all(
                old[n + 1] == texts[n + 1] for n in range(knowledge.unchanged_since(edition))
            )
    assert knowledge.unchanged_since(knowledge.edition - 1) >= seq - 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("They play piano daily", "They do not play piano daily"),
        ("They can swim", "They can't swim"),
        ("They have no cat but a dog", "They have a cat but no dog"),
        ("他们喜欢猫", "他们不喜欢猫"),
        ("Their sister is older than Anna", "Anna is older than their sister"),
    ],
)
def test_a_fact_and_its_opposite_are_two_facts(one, other):
    findings = [Finding(text, "fact", (text,), START) for text in (one, other, f"{one.upper()}.")]

    assert [fact.text for fact in with_findings([], findings, 0)] == [one, other]
