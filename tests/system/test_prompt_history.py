"""Which recent messages a prompt holds, after refusals and imports."""

import json

import pytest

from tests.support.model_server import fails
from tests.support.scenarios import old_messages


@pytest.fixture
def system(own_system):
    return own_system


async def test_passing_refusals_do_not_cost_the_history(user, model):
    await user.say("I keep bees")
    model.replies.extend([fails(400), fails(400)])
    assert [(await user.post("and?", "m2")).status_code for _ in "123"] == [502, 502, 200]
    await user.say("well?")

    assert "I keep bees" in json.dumps(model.prompts[-1]["messages"][1:-1])


async def test_a_history_that_is_refused_is_left_out_with_no_further_error(user, model):
    await user.say("troublesome")
    usual = model.usual
    model.usual = lambda body: fails(400) if "troublesome" in json.dumps(body) else usual(body)
    answered = [(await user.post("hello")).is_success for _ in range(6)]

    assert answered == [False, False, True, True, True, True]


async def test_old_talk_imported_twice_takes_no_place_in_the_history(system, user, model):
    for said, name in [("I keep bees", "stamps"), ("I keep goats", "coins")]:
        await user.say(said)
        await user.call("POST", "history", json=old_messages(system, name, 40, 100))
    await user.say("hello")

    history = json.dumps(model.prompts[-1]["messages"][1:-1])
    assert ["bees" in history, "goats" in history, "collect" in history] == [True, True, False]
