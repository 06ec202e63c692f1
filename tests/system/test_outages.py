"""She goes on when a model is down, takes no pictures, or refuses the form of her prompt."""

import asyncio
import json

import pytest

from openher_actor.prompts.full import IN_CRISIS
from openher_critic import late_verdicts
from openher_models.chat import hosted
from tests.support.media_server import picture
from tests.support.model_server import REPLY, Answer, fails, is_critic, judges, says
from tests.support.provider_rules import KEY
from tests.support.system import eventually, running_system, until

DOWN = fails(500)


@pytest.fixture(autouse=True)
def no_quick_retries(monkeypatch):
    monkeypatch.setattr(hosted, "_backoff", lambda *_: False)


@pytest.fixture
def fallbacks():
    return ""


@pytest.fixture
def perception():
    return "reflex"


@pytest.fixture
def system_options(model, fallbacks, perception):
    models = {"OPENHER_FALLBACK_MODELS": fallbacks, "OLLAMA_BASE_URL": f"{model.url}/ollama"}
    models |= {"ANTHROPIC_BASE_URL": f"{model.url}/claude", "ANTHROPIC_API_KEY": KEY}
    form = {"temperature": 0.3, "reply_length": "long"}
    return {"models": models, "late_reply_minutes": 120, "perception": perception} | form


@pytest.fixture
def encoder():
    return None


@pytest.fixture
def user(own_system):
    return own_system.user()


def asked(model):
    return [body["model"] for body in model.prompts]


async def hers(user):
    return [each["text"] for each in await user.history() if each["role"] == "being"]


@pytest.mark.parametrize("fallbacks", ["claude"])
@pytest.mark.parametrize(
    "failure",
    [DOWN, fails(402), Answer(["<inner>half a th", {"error": {"type": "overloaded_error"}}])],
)
async def test_the_next_model_answers_until_the_first_has_rested(user, model, rests, failure):
    model.replies.append(failure)
    for text in ("one", "two"):
        await user.say(text)
    abilities = (await user.call("GET", "/v1/abilities")).json()
    rests.skip(minutes=10)
    await user.say("three")

    assert asked(model) == ["stand-in", "claude-haiku-5-5", "claude-haiku-5-5", "stand-in"]
    assert (abilities["model"], abilities["status"]["state"]) == (
        "claude-haiku-5-5 from Claude",
        "ready",
    )


@pytest.mark.parametrize("fallbacks", ["claude"])
async def test_no_other_model_takes_over_after_a_refusal_or_her_first_words(user, model):
    seen = asyncio.Event()
    cut = Answer(["<text>Well, you see", seen, {"error": {"type": "overloaded_error"}}])
    model.replies.extend([Answer(ending="refused"), cut])
    async with user.connect() as talk:
        await talk.say("one")
        await until(talk, "error", code="model_refused")
        await talk.say("two")
        await until(talk, "delta")
        seen.set()
        await until(talk, "error", code="model_unavailable")
    assert asked(model) == ["stand-in"] * 2


async def test_a_small_fallback_gets_the_small_prompt_and_a_second_try(
    tmp_path, model, system_options
):
    model.pages = {"/api/tags": {"models": [{"name": "m:1b", "details": {"parameter_size": "1B"}}]}}
    model.replies.extend(
        [DOWN, says("Thought: Hm."), says("Thought: They greet me.\nReply: Hello!")]
    )
    models = system_options["models"] | {"OPENHER_FALLBACK_MODELS": "ollama:m:1b"}
    async with running_system(tmp_path, model, None, models=models, perception="reflex") as system:
        assert (await system.user().say("hi"))["text"] == "Hello!"
    assert ["<inner>" in json.dumps(body) for body in model.prompts] == [True, False, False]


async def test_a_message_that_waited_is_answered_once_when_the_model_returns(
    own_system, user, model, rests
):
    model.usual = lambda _: DOWN
    assert (
        "120 min of your message, she answers by herself"
        in (await user.post("are you there?")).text
    )
    assert (await user.call("GET", "/v1/abilities")).json()["status"]["state"] == "resting"
    await own_system.skip(minutes=1)
    assert len(model.prompts) == 1  # not while it rests
    rests.skip(minutes=5)
    await own_system.skip(minutes=5)
    assert (len(model.prompts), await hers(user)) == (2, [])

    model.usual = lambda _: says(REPLY)
    for _ in range(2):
        rests.skip(minutes=10)
        await own_system.skip(minutes=10)
    assert await hers(user) == ["Hello there, you."]
    assert "from 16 minutes ago" in model.newest


@pytest.mark.parametrize("meanwhile", ["stale", "deleted", "erased"])
async def test_a_message_that_is_stale_or_gone_is_not_taken_up(
    own_system, user, model, rests, meanwhile
):
    model.replies.append(DOWN)
    await user.call("PATCH", "/v1/me", json={"outreach": False})
    await user.post("are you there?", id="m")
    if meanwhile != "stale":
        await user.call("DELETE", "messages/m" if meanwhile == "deleted" else "/v1/me")
    rests.skip(hours=3)
    await own_system.skip(hours=3 if meanwhile == "stale" else 0.1)
    assert (len(model.prompts), await hers(user)) == (1, [])


async def test_it_is_answered_after_a_restart_too(tmp_path, model, quick_schedules):
    model.replies.append(DOWN)
    options = {"perception": "reflex", "late_reply_minutes": 120}
    async with running_system(tmp_path, model, None, **options) as system:
        await system.user("me").post("are you there?")
    async with running_system(tmp_path, model, None, clock=system.clock, **options) as system:
        await system.skip(minutes=1)
        assert await hers(system.user("me")) == ["Hello there, you."]


async def test_an_edit_that_waited_replaces_its_turn(own_system, user, model, rests):
    await user.post("I have a cat", id="m")
    model.replies.extend([DOWN, says("<text>A dog!</text>")])
    await user.call("PATCH", "messages/m", json={"text": "I have a dog"})
    rests.skip(minutes=1)
    await own_system.skip(minutes=1)
    assert [each["text"] for each in await user.history()] == ["I have a dog", "A dog!"]


@pytest.mark.parametrize("perception", ["model"])
@pytest.mark.parametrize("text", ["lol i have picked a date", "I want to kill myself"])
async def test_a_crisis_that_waited_gets_its_helpline_and_a_gentle_answer(
    own_system, user, model, rests, monkeypatch, text
):
    monkeypatch.setattr(late_verdicts, "RETRY_PAUSES", ())
    model.usual = lambda _: DOWN
    await user.post(text)
    await own_system.skip(seconds=1)
    model.usual = lambda body: judges("en", risk=1) if is_critic(body) else says(REPLY)
    rests.skip(minutes=40)
    await own_system.skip(minutes=40)

    history = await user.history(notices=True)
    assert [each["notice"] or each["role"] for each in history] == ["user", "crisis", "being"]
    assert IN_CRISIS in model.newest


@pytest.mark.parametrize("fallbacks", ["claude"])
async def test_what_is_deleted_while_a_model_fails_goes_to_no_other(own_system, user, model):
    deleted = asyncio.Event()
    model.replies.append(Answer([deleted, {"error": {"type": "overloaded_error"}}]))
    async with user.connect() as talk:
        await talk.say("a secret", "m")
        await eventually(lambda: model.prompts)
        await user.call("DELETE", "messages/m")
        deleted.set()
        await own_system.skip(seconds=1)
    assert asked(model) == ["stand-in"]


async def test_a_photo_that_a_model_is_too_slow_for_is_left_out_the_next_time(tmp_path, model):
    model.usual = lambda body: Answer([60]) if "image_url" in json.dumps(body) else says(REPLY)
    async with running_system(
        tmp_path, model, None, model_timeout=0.5, perception="reflex"
    ) as system:
        user, headers = system.user(), {"Content-Type": "image/png"}
        await user.call("POST", "media?id=photo", content=picture(), headers=headers)
        assert (await user.say("hello?"))["reply_to"][0] == "photo"


async def test_she_waits_out_a_rate_limit(user, model):
    model.replies.append(fails(429, retry_after="1"))
    assert (await user.say("hi"))["text"] == "Hello there, you."


@pytest.mark.parametrize("status", [400, 404, 500])
async def test_a_photo_never_stops_a_talk_with_a_model_that_takes_none(user, model, status):
    model.usual = lambda body: fails(status) if "image_url" in json.dumps(body) else says(REPLY)
    headers = {"Content-Type": "image/png"}
    await user.call("POST", "media?id=photo", content=picture(), headers=headers)
    await eventually(lambda: hers(user))
    assert "that you cannot see" in model.newest
    await user.say("never mind")
    assert len(model.prompts) == 3


@pytest.mark.parametrize("fallbacks", ["claude"])
async def test_she_goes_without_her_monologue_where_that_is_refused(user, model):
    details = {"type": "refusal", "category": "reasoning_extraction"}
    refusal = {
        "type": "message_delta",
        "delta": {"stop_reason": "refusal", "stop_details": details},
    }

    def answer(body):
        if body["model"] == "stand-in":
            return DOWN
        return Answer([refusal]) if "<inner>" in json.dumps(body) else says("<text>Hi.</text>")

    await user.say("this reply has a monologue")
    model.usual = answer
    assert [(await user.say(text))["text"] for text in ("one", "two")] == ["Hi."] * 2
    assert asked(model).count("claude-haiku-5-5") == 3


async def test_temperature_and_length_are_the_owners(user, model):
    await user.say("hi")
    [body] = model.prompts
    assert (body["temperature"], body["max_tokens"]) == (0.3, 1500)
    assert "two or three paragraphs" in body["messages"][0]["content"]
