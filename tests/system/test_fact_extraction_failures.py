"""Failures of the model or the clock cost her no facts."""

import json

import pytest

from tests.support.model_server import Answer, claim, extracts, fails
from tests.support.scenarios import kinds, old_messages


@pytest.fixture
def system(own_system):
    return own_system


async def test_notes_wait_out_an_outage_of_any_length(system, user, model):
    model.usual_lesson = lambda _: fails(401)
    await user.say("I keep bees")
    for _ in range(6):
        await system.skip(days=1)
    model.lessons.append(extracts(claim("They keep bees", 1, "bees")))
    await system.skip(days=1)

    assert await kinds(user) == {"They keep bees": "fact"}


async def test_one_message_that_is_refused_costs_no_other_its_notes(system, user, model):
    def notes(body):
        said = json.loads(body["messages"][-1]["content"])["messages"]
        if any(each["n"] == 2 for each in said):
            return Answer(ending="refused")
        return extracts(*(claim(each["user"], each["n"], "collect") for each in said))

    model.usual_lesson = notes
    await user.call("POST", "history", json=old_messages(system, "stamps", 4, 1))
    for _ in range(12):
        await system.skip(days=1)

    assert sorted(text[-1] for text in await kinds(user)) == ["0", "2", "3"]


@pytest.mark.parametrize("system_options", [{"turn_timeout": 2}])
async def test_notes_that_never_end_are_cut_off_and_taken_later(system, user, model):
    model.lessons.append(Answer([" ", 0.1] * 10_000))
    model.lessons.append(extracts(claim("They keep bees", 1, "bees")))
    await user.say("I keep bees")
    await system.skip(seconds=20)
    await system.skip(minutes=6)

    assert await kinds(user) == {"They keep bees": "fact"}


async def test_the_later_fact_wins_after_the_clock_is_set_back(system, user, model):
    model.lessons.append(extracts(claim("They live in Berlin", 1, "Berlin")))
    model.lessons.append(extracts(claim("They live in Madrid", 3, "Madrid", replaces=[1])))
    await user.say("I live in Berlin")
    await system.skip(minutes=1)
    await system.skip(days=-400)
    await user.say("I moved to Madrid")
    before = (await user.state())["drives"]
    await system.skip(hours=9)

    assert await kinds(user) == {"They live in Berlin": "past", "They live in Madrid": "fact"}
    assert (await user.state())["drives"] != pytest.approx(before, abs=1e-3)
