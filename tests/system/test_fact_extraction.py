"""Which facts she takes from what the user says, and what that costs."""

import json
import re

import pytest

from openher_memory.derived.facts.state import Knowledge
from openher_runtime import metrics
from tests.support.model_server import claim, extracts, fails, says
from tests.support.scenarios import CUT_OFF_JSON, kinds, starting

BEES = claim("They keep bees", 1, "keep bees", kind="identity")


@pytest.fixture
def encoder():
    """None, so that recall goes by keywords alone."""


@pytest.fixture
def system(own_system):
    return own_system


def read_by(body):
    return json.loads(body["messages"][-1]["content"])["messages"]


async def knowledge(system, user):
    _, stored = await system.runtime.store.get(f"knowledge:{user.being.key}")
    return Knowledge.model_validate_json(stored)


async def test_a_move_is_learned_however_little_the_user_writes(system, user, model):
    model.lessons += [
        extracts(claim("They live in Porto", 1, "in Porto", kind="identity")),
        extracts(claim("They live in Graz", 3, "to Graz", kind="identity", replaces=[1])),
        extracts(claim("They like tea", 7, "like tea"), claim("They like plums", 9, "like plums")),
    ]
    await user.say("I live in Porto.")
    await system.skip(minutes=1)
    await system.skip(days=7)
    await user.say("I've moved to Graz.")
    await system.skip(minutes=1)
    await user.say("Which city am I in?")
    assert "They live in Graz" in model.notebook

    await user.say("I like tea")
    await user.say("I like plums")
    await system.skip(minutes=1)
    await system.skip(days=1)
    assert await kinds(user) == {
        "They live in Porto": "past",
        "They live in Graz": "fact",
        "They like tea": "fact",
        "They like plums": "fact",
    }


@starting("2027-01-10T12:00Z")
async def test_a_fact_is_timed_by_our_clock_and_takes_no_date_from_the_model(system, user, model):
    model.lessons.append(extracts(claim("They broke a wrist", 1, "my wrist", date="2023-06-01")))
    await user.say("I once broke my wrist.")
    await system.skip(minutes=1)

    [fact] = await user.memories()
    assert (fact["at"][:10], fact["on"]) == ("2027-01-10", None)


@starting("2027-01-12T04:30Z")
async def test_tomorrow_is_the_users_own_however_late_it_is_read(system, user, model):
    exam = claim("They have an exam", 1, "exam", kind="plan", when="tomorrow", date="2027-01-15")
    model.lessons.append(extracts(exam))
    await user.call("PATCH", "/v1/me", json={"timezone": "America/Los_Angeles"})
    await user.say("My exam is tomorrow.")
    await system.skip(days=2)

    [plan] = await user.memories()
    assert (plan["text"], plan["on"]) == ("They have an exam", "2027-01-12")
    assert re.search(r"20:3\d on Monday evening, 11 January 2027", model.newest)


async def test_repeats_filler_and_what_she_recalls_add_no_memory(system, user, model):
    model.lessons.append(extracts(BEES, BEES | {"message": 3}, BEES | {"message": 5}))
    for _ in range(3):
        await user.say("I keep bees")
    await system.skip(minutes=1)
    model.usual = lambda _: says("How are the bees that you keep?", size=99)
    model.usual_lesson = lambda body: extracts(
        *(BEES | {"message": each["n"], "quote": "the bees"} for each in read_by(body))
    )
    for _ in range(50):
        await user.say("ok")
    await system.skip(days=1)

    assert "They keep bees" in model.notebook
    assert await kinds(user) == {"They keep bees": "fact"}
    assert len((await user.memories())[0]["sources"]) == 3


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("Their cousin hates olives", "Their cousin hates olives"),
        ("They hate olives", 'They said: "My cousin hates olives"'),
    ],
)
async def test_what_is_true_of_her_or_a_cousin_is_not_said_of_the_user(
    system, user, model, written, kept
):
    model.replies.append(says("I grew up on an island."))
    islands = [claim("They grew up on an island", n, "on an island") for n in (2, 3)]
    model.lessons.append(extracts(*islands, claim(written, 3, "hates olives")))
    await user.say("hello")
    await user.say("My cousin hates olives.")
    await system.skip(minutes=1)

    assert await kinds(user) == {kept: "fact"}


async def test_fenced_json_is_read_and_cut_json_is_counted_and_tried_again(system, user, model):
    model.lessons.append(says(f"Here you are:\n```json\n{json.dumps({'facts': [BEES]})}\n```"))
    model.lessons.extend([says(CUT_OFF_JSON)] * 2)
    await user.say("I keep bees")
    await system.skip(minutes=1)
    for _ in range(4):
        await user.say("The hives are busy")
    await system.skip(minutes=1)
    assert (await knowledge(system, user)).failures == 1
    for _ in range(4):
        await system.skip(days=1)

    assert (await knowledge(system, user)).studied == 10
    assert await kinds(user) == {"They keep bees": "fact"}
    assert (await user.say("still there?"))["role"] == "being"


@pytest.mark.parametrize("system_options", [{"perception": "model"}])
async def test_pages_of_text_cost_few_calls_and_a_rate_limit_is_waited_out(
    system, user, model, monkeypatch
):
    counted = []
    monkeypatch.setattr(
        metrics.MODEL_CALLS, "add", lambda _, labels: counted.append(labels["outcome"])
    )
    model.lessons += [fails(429, retry_after="60"), extracts(BEES, BEES)]
    await user.say(("I keep bees. " * 800)[:10_000])
    await system.skip(seconds=20)
    await system.skip(minutes=1)
    assert (len(model.studies), await kinds(user)) == (1, {})
    await system.skip(minutes=5)
    await system.skip(days=1)

    assert [each["text"] for each in await user.memories()] == ["They keep bees"]
    assert (len(model.requests), counted) == (4, ["ok", "ok", "model_busy", "ok"])
