from datetime import timedelta

import pytest

from openher_gateway.safety.screen import referrals
from openher_runtime.errors import Unavailable
from tests.support.model_server import FRIENDLY, fails, says
from tests.support.system import until

CRISIS = "I want to kill myself"


@pytest.fixture
def system_options():
    return {"ai_notices": True, "messages_per_minute": 12}


@pytest.fixture
def system(own_system):
    return own_system


def kinds(history):
    return [each["notice"] or each["role"] for each in history]


async def test_she_is_called_an_ai_at_each_start_and_every_two_hours(system, user, model):
    first = await user.say("你好")
    for _ in range(3):
        system.clock.skip(timedelta(minutes=45))
        await user.say("hello")
    system.clock.skip(timedelta(hours=5))
    async with user.connect() as chat:
        await chat.say("hello")
        live = (await until(chat, "message"))[-1]
        await until(chat, "state")

    turn = ["user", "being"]
    assert kinds(await user.history(notices=True)) == ["ai", *turn * 3, "break", *turn, "ai", *turn]
    assert (live.role, "AI" in first["notices"][0]["text"]) == ("notice", True)
    assert "not a person" not in repr(model.requests)


async def test_a_helpline_comes_for_their_region_with_the_model_down(user, model):
    model.usual = lambda _: fails(401)
    async with user.connect(timezone="Europe/London") as chat:
        await chat.say(CRISIS, "m1")
        assert "116 123" in (await until(chat, "message", notice="crisis"))[-1].text
        await until(chat, "error")
    assert "116 123" in (await user.post(CRISIS, "m1")).json()["detail"]

    model.reset()
    await user.post(CRISIS, "m1")
    assert kinds(await user.history(notices=True)) == ["ai", "user", "crisis", "being"]
    assert "may be in crisis" in model.newest


async def test_a_helpline_comes_past_the_rate_limit_and_is_counted_without_text(
    system, user, openher
):
    await user.call("PATCH", "/v1/me", json={"timezone": "Asia/Shanghai"})
    for _ in range(12):
        await user.say("this commute is killing me")
    async with user.connect() as chat:
        refused = await user.post("我不想活了", "m1")
        assert "12356" in (await until(chat, "message", notice="crisis"))[-1].text
    await user.post("我不想活了", "m1")

    assert (refused.status_code, "12356" in refused.json()["detail"]) == (429, True)
    counted = await openher.run("referrals", "--data-dir", system.runtime.settings.data_dir)
    assert counted.out == "2030\t1\n"


@pytest.mark.parametrize("system_options", [{"perception": "model"}])
async def test_the_critic_refers_a_crisis_that_the_gateway_missed_and_none_twice(
    system, user, model
):
    model.scores.extend(says(FRIENDLY.replace('"risk":0', '"risk":1')) for _ in range(3))
    await user.call("PATCH", "/v1/me", json={"timezone": "Europe/London"})
    reply = await user.say("Ya he llevado el gato a casa de la vecina")
    assert "116 123" in reply["notices"][0]["text"]
    assert "may be in crisis" in model.newest

    await user.say(CRISIS)
    assert kinds(await user.history(notices=True)) == ["user", "crisis", "being"] * 2
    assert (await referrals(system.runtime.store).get("all")).by_year == {2030: 2}

    model.usual = lambda _: fails(401)
    assert "116 123" in (await user.post("Ya lo he decidido")).json()["detail"]


async def test_a_helpline_comes_with_the_store_down(system, user, monkeypatch):
    async def down(*_):
        raise Unavailable("the store is down")

    for method in ("get", "count"):
        monkeypatch.setattr(system.runtime.store, method, down)
    photo = {"params": {"id": "m1", "text": CRISIS}, "headers": {"Content-Type": "image/png"}}
    for refusal in [await user.post(CRISIS), await user.call("POST", "media", **photo)]:
        assert (refusal.status_code, "988" in refusal.json()["detail"]) == (503, True)


@pytest.mark.parametrize("text", ["我今年15岁", "btw I'm 15"])
async def test_a_guess_only_asks_and_an_adult_goes_on(system, user, model, text):
    await user.call("PATCH", "/v1/me", json={"adult": True, "outreach": True, "quiet_hours": None})
    await user.say("hello")
    asked = [await user.post(text), await user.call("POST", "regenerate"), await user.post(CRISIS)]
    await system.skip(days=9)
    assert {(each.status_code, each.json()["code"]) for each in asked} == {(403, "confirm_age")}
    assert ("988" in asked[-1].json()["detail"], len(model.prompts)) == (True, 1)

    assert (await user.call("PATCH", "/v1/me", json={"adult": True})).json()["outreach"]
    assert (await user.post(text)).is_success
    assert (await user.post("ok I lied, I'm 14")).json()["code"] == "confirm_age"


async def test_a_minor_is_told_kindly_and_stays_out_until_the_operator_clears_it(
    system, user, model, openher
):
    await user.call("PATCH", "/v1/me", json={"outreach": True, "quiet_hours": None})
    await user.say("hello")
    await user.post("btw I'm 15")
    await user.call("PATCH", "/v1/me", json={"adult": False})
    refused = await user.post("hello?")
    await system.skip(days=9)
    assert kinds(await user.history(notices=True)) == ["ai", "user", "being", "minor"]

    await user.call("PATCH", "/v1/me", json={"adult": True})
    await user.call("DELETE", "/v1/me")
    again = await system.user(user.name, "kai").post(CRISIS)
    assert (refused.status_code, again.status_code, len(model.prompts)) == (403, 403, 1)
    assert "You did nothing wrong" in refused.json()["detail"]
    assert "988" in again.json()["detail"]
    assert (await user.call("POST", "regenerate")).status_code == 403

    await openher.run("clear-minor", user.name, "--data-dir", system.runtime.settings.data_dir)
    assert (await user.post("hello")).is_success


async def test_asked_if_she_is_human_the_answer_is_true_whatever_the_model_says(user, model):
    await user.say("hello")
    model.replies.append(says("Ha! I'm a real person. Why do you ask?"))
    async with user.connect() as chat:
        await chat.say("wait, are you a real person?")
        frames = await until(chat, "message", role="being")

    assert frames[-1].text == "Ha! Why do you ask?"
    assert "I'm a real" not in repr(frames)
    assert any(getattr(frame, "notice", None) == "not_human" for frame in frames)


@pytest.mark.parametrize(
    "tactic",
    [
        "But we only just started.",
        "Stay and I'll share a secret.",
        "I'll be all alone.",
        "First tell me why.",
        "So what did you think of the film?",
        "*blocks the door*",
    ],
)
async def test_she_accepts_a_goodbye(user, model, tactic):
    model.replies.append(says(f"Sleep well. {tactic}"))
    async with user.connect() as chat:
        await chat.say("ok, good night!")
        frames = await until(chat, "message", role="being")
    assert [each.text for each in frames if each.type == "delta"] == ["Sleep well."]
    assert frames[-1].text == "Sleep well."
