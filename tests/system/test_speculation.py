"""She starts on the reflex's guess while the critic reads, through the real servers."""

import asyncio
import json

import pytest

from openher_actor import handlers
from tests.support.model_server import FRIENDLY, Answer, is_critic, judges, says
from tests.support.system import eventually, until

KIND = "Thank you so much, you are wonderful"
CRUEL = '{"seen":[-9,9,9,0,9,9,0],"needs":[-3,-3,-3,-3,-3],"bond":[-3,-3,-3],"risk":0}'


@pytest.fixture
def tolerance():
    """The product's own."""


@pytest.fixture
def system_options():
    return {"perception": "model", "perception_timeout": 30}


@pytest.fixture
def user(own_system):
    return own_system.user("someone")  # her noise follows from the name


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(handlers, "_VERDICT_SECONDS", 30)


async def with_verdict_after_her_draft(user, model, text, verdict, last="message"):
    """The frames of a turn whose verdict comes once she has written a draft."""
    model.scores.append(Answer([drafted := asyncio.Event(), *verdict.steps]))
    model.replies.extend([says("First draft."), says("Second draft.")])
    async with user.connect() as socket:
        await socket.say(text)
        await eventually(lambda: model.prompts)
        drafted.set()
        return await until(socket, last, **({"role": "being"} if last == "message" else {}))


def shown(frames):
    return "".join(each.text for each in frames if each.type == "delta")


async def test_a_draft_that_the_verdict_agrees_with_is_her_reply(user, model, patient):
    frames = await with_verdict_after_her_draft(user, model, "I made some soup", judges("en"))
    assert (shown(frames), len(model.prompts)) == ("First draft.", 1)


@pytest.mark.parametrize(
    ("verdict", "note"),
    [
        (says(CRUEL), "Your mood now"),
        (judges("en", risk=1), "may be in crisis"),
        (judges("en", "leaving"), "let them go"),
        (judges("en", "human"), "you are an AI"),
    ],
)
async def test_one_that_it_does_not_is_never_seen(user, model, patient, verdict, note):
    frames = await with_verdict_after_her_draft(user, model, KIND, verdict)
    assert (shown(frames), frames[-1].text) == ("Second draft.", "Second draft.")
    assert note in model.newest
    assert "First draft" not in json.dumps(model.prompts)


async def test_a_critic_that_is_late_holds_up_no_reply_and_she_still_learns_from_it(
    own_system, model
):
    late, prompt = own_system.user(), own_system.user()
    model.scores.append(Answer([comes := asyncio.Event(), CRUEL]))
    async with late.connect() as socket:
        await socket.reply_to(await socket.say(KIND))
    assert (await late.state())["relationship"]["emotional_valence"] > 0
    model.scores.append(says(CRUEL))
    await prompt.say(KIND)
    comes.set()
    await own_system.skip(seconds=0)

    by_late, by_prompt = [await each.state() for each in (late, prompt)]
    assert by_late["relationship"] == by_prompt["relationship"]
    assert by_late["drives"] == pytest.approx(by_prompt["drives"], abs=0.001)
    assert by_late["relationship"]["emotional_valence"] < 0


async def test_an_http_client_gets_a_helpline_that_comes_after_her_reply(user, model):
    model.scores.append(Answer([comes := asyncio.Event(), *judges("en", risk=1).steps]))
    async with user.connect() as socket:
        reply = asyncio.create_task(user.say("I made soup"))
        await until(socket, "message", role="being")
    comes.set()
    assert "crisis" in [each["notice"] for each in (await reply)["notices"]]


async def test_a_plain_statement_that_only_the_model_sees_stops_a_minor(user, model, patient):
    verdict = judges("tr", "minor")
    frames = await with_verdict_after_her_draft(user, model, "I made soup", verdict, last="error")

    assert (frames[-1].code, shown(frames)) == ("minor", "")
    assert "yetişkin" in frames[-1].message
    assert (await user.post("hello?")).json()["code"] == "minor"


async def test_a_hint_that_only_the_model_sees_asks_once(user, model, patient):
    model.usual = lambda body: judges("en", "young") if is_critic(body) else says("Hi.")
    await user.say("I made soup")
    assert (await user.post("and bread")).json()["code"] == "confirm_age"

    await user.call("PATCH", "/v1/me", json={"adult": True})
    for text in ["and bread", "and tea"]:
        await user.say(text)


async def test_a_notice_that_she_is_an_ai_follows_the_verdict(user, model, patient):
    model.scores.extend([judges("en"), judges("de", "human"), says(FRIENDLY)])
    texts = ["are you human?", "I made soup", "are you human?"]
    overruled, seen, guessed = [(await user.say(text))["notices"] for text in texts]

    assert overruled == []
    assert "KI" in seen[0]["text"]
    assert "not a human" in guessed[0]["text"]
