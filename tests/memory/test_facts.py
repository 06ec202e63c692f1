import random
from datetime import timedelta

import pytest

from openher_memory.conversation.state import Conversation
from openher_memory.derived.facts import pacing, themes, view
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
            changed = knowledge.changed_since(edition)
            assert changed is None or all(old.get(n) == texts[n] for n in texts.keys() - changed)
    assert len(knowledge.changed_since(knowledge.edition - 1)) == 1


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


@pytest.mark.parametrize("seed", range(5))
def test_the_view_keeps_count_and_shows_only_what_is_true_however_facts_change(seed):
    rng = random.Random(seed)
    knowledge = Knowledge()
    facts = {}
    for _ in range(300):
        seq = len(facts) + 1 if rng.random() < 0.7 else rng.randint(1, len(facts) + 1)
        text = rng.choice(["", *[f"{rng.random()} " * rng.randint(1, 9)] * 9])
        replaced_by = 1 if rng.random() < 0.1 else None
        new = Fact(seq=seq, id=str(seq), text=text, at=START, replaced_by=replaced_by)
        before = [facts[seq]] if seq in facts and facts[seq].text else []
        knowledge = change_of_facts(knowledge, before, [new]).document
        facts[seq] = new

        true = {seq: fact.text for seq, fact in facts.items() if fact.current}
        assert knowledge.view.total == len(true)
        assert all(true[line.seq] == line.note.text for line in knowledge.view.of_them)
        assert knowledge.view.bytes() <= 10_000
    assert knowledge.view.left_out > 0


def test_a_theme_goes_with_a_fact_whose_words_it_took_without_naming_it():
    texts = ["They enjoy long walks", "They enjoy long swims", "They were in rehab"]
    facts = [Fact(seq=seq, id=str(seq), text=text, at=START) for seq, text in enumerate(texts, 1)]
    answer = '{"themes":[{"text":"Walks, swims; rehab","ids":[1,2]}]}'
    merged = view.rebuilt(
        view.View(), facts, themes.parse_answer(answer, [*map(view.line_of, facts)])
    )
    assert len(merged.themes) == 1

    after = view.updated(merged, facts, [*facts[:2], facts[2].forgotten()])
    assert [line.note.text for line in after.of_them] == texts[:2]


def test_a_crowded_view_seldom_loses_a_line_to_a_new_fact_so_that_the_cache_holds():
    shown, facts, losses = view.View(), [], 0
    for seq in range(1, 401):
        after = [*facts, Fact(seq=seq, id=str(seq), text=f"{seq:070}", at=START)]
        before, shown, facts = shown, view.updated(shown, facts, after), after
        losses += shown.of_them[: len(before.of_them)] != before.of_them
        assert seq in shown.shown()
    assert shown.left_out > 250
    assert losses <= 25


def test_the_calls_that_an_import_earned_and_did_not_need_lapse():
    conversation = Conversation(seq=2000, imported=2000)
    knowledge = Knowledge(calls=8, next_daily_call=START + timedelta(days=1))
    knowledge = pacing.without_savings(knowledge, conversation)
    left = [knowledge.but(calls=knowledge.calls + used) for used in range(4)]
    assert [pacing.may_call(conversation, each, START) for each in left] == [
        True,
        True,
        False,
        False,
    ]
