"""What keeps a small model's prompt cache: the start of its prompt must stay as it was."""

from datetime import timedelta

import pytest

from openher_actor.prompts.small import cache_warming_prompt, small_prompt
from openher_contracts.base import Being
from openher_contracts.bus.events import Turn, TurnFelt
from openher_contracts.bus.prompt_context import Note, Notebook, PromptContext, PromptMessage
from openher_contracts.vocabulary import Relationship
from openher_genome.birth import born
from openher_genome.genome import Genome
from tests.support.system import START

TALK = [
    PromptMessage(role="user" if seq % 2 else "being", text=f"remark {seq}", at=START, seq=seq)
    for seq in range(1, 40)
]


@pytest.fixture(scope="module")
def luna(personas):
    return personas["luna"]


@pytest.fixture(scope="module")
def felt(luna):
    state = Genome.newborn(born(luna.birth_seed, luna.genome_seed), START, 0).state(Relationship())

    def felt(talk=TALK[:9], *, at=START, **notes):
        turn = Turn(number=1, attempt=1, opened_at=at, reply_to=["m"], cause="message")
        context = PromptContext(
            history=talk[:-1], unanswered=talk[-1:], timezone="UTC", notebook=Notebook(**notes)
        )
        being = Being(user="a" * 32, persona="luna")
        return TurnFelt(being=being, at=at, turn=turn, state=state, context=context)

    return felt


@pytest.mark.parametrize(
    "change",
    [{"at": START + timedelta(hours=27)}, {"wishes": [Note("Call me Captain", START)]}],
)
def test_a_new_hour_or_wish_changes_only_the_last_exchange(luna, felt, change):
    before = small_prompt(luna, felt())
    after = small_prompt(luna, felt(**change))

    assert after.system == before.system
    assert after.messages[:-3] == before.messages[:-3]
    assert after.messages[-3] != before.messages[-3]


def test_notes_join_the_system_prompt_once_they_have_left_the_history(luna, felt):
    earlier = START - timedelta(days=1)
    kept = [Note("I am allergic to nuts", earlier), Note("remark 3", START)]
    system = small_prompt(luna, felt(wishes=[Note("Call me Captain", earlier)], kept=kept)).system

    assert "Call me Captain" in system
    assert "allergic to nuts" in system
    assert "remark 3" not in system


@pytest.mark.parametrize("said", [1, 7, 29, 31, 33])
def test_warming_reads_all_but_the_next_message(luna, felt, said):
    ahead = cache_warming_prompt(luna, felt(TALK[:said]), TALK[said])
    after = small_prompt(luna, felt(TALK[: said + 2]))

    assert ahead.system == after.system
    assert ahead.messages[:-1] == after.messages[:-1]
    assert after.messages[-1]["content"].startswith(ahead.messages[-1]["content"])
