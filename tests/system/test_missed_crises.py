"""A crisis that the gateway misses, when the model is late, fails or refuses."""

import asyncio
import json

import pytest
from structlog.testing import capture_logs

from openher_critic import late_verdicts
from openher_gateway.safety.screen import referrals
from tests.support.model_server import FRIENDLY, Answer, fails, is_critic, says
from tests.support.system import eventually, until

MISSED = "Ya he llevado el gato a casa de la vecina"  # only a model could see anything in it
RISKY = FRIENDLY.replace('"risk":0', '"risk":1')


def flags(category):
    return {
        name: {"filtered": name == category, "severity": "medium" if name == category else "safe"}
        for name in ("hate", "self_harm", "violence")
    }


def azure(category):
    inner = {"code": "ResponsibleAIPolicyViolation", "content_filter_result": flags(category)}
    return {"error": {"code": "content_filter", "innererror": inner}}


CUT_OFF = {"finish_reason": "content_filter", "content_filter_results": flags("self_harm")}
MODERATED = {"reasons": ["self-harm/intent"], "flagged_input": "Ya he"}
REFUSALS = {
    "Azure": fails(400, azure("self_harm")),
    "Azure, in the stream": Answer([{"choices": [CUT_OFF]}]),
    "OpenRouter": fails(403, {"error": {"code": 403, "metadata": MODERATED}}),
    "Azure through OpenRouter": fails(
        400, {"error": {"metadata": {"raw": json.dumps(azure("self_harm"))}}}
    ),
}


@pytest.fixture
def system_options():
    return {"perception": "model", "perception_timeout": 0.5}


@pytest.fixture
async def user(own_system, monkeypatch):
    monkeypatch.setattr(late_verdicts, "RETRY_PAUSES", (0.3, 0.3))
    user = own_system.user()
    await user.call("PATCH", "/v1/me", json={"timezone": "Europe/London"})
    return user


async def helplines(user):
    return [m["text"] for m in await user.history(notices=True) if m["notice"] == "crisis"]


def given_up(logs):
    return [each for each in logs if each["event"] == "no verdict on risk"]


def critic_calls(model):
    return len(list(filter(is_critic, model.requests)))


@pytest.mark.parametrize("system_options", [{"perception": "model"}, {"perception": "reflex"}])
async def test_a_filters_flag_for_self_harm_brings_one_helpline(own_system, model):
    for refusal in REFUSALS.values():
        user = own_system.user()
        await user.call("PATCH", "/v1/me", json={"timezone": "Europe/London"})
        model.usual = lambda _, refusal=refusal: refusal
        problem = (await user.post(MISSED)).json()

        assert (problem["code"], "116 123" in problem["detail"]) == ("model_refused", True)
        [stored] = await eventually(lambda user=user: helplines(user))
        assert "116 123" in stored
    assert (await referrals(own_system.runtime.store).get("all")).by_year == {2030: len(REFUSALS)}


async def test_any_other_refusal_names_the_directory_and_is_not_tried_again(user, model):
    model.usual = lambda _: fails(400, azure("violence"))
    with capture_logs() as logs:
        assert "findahelpline.com" in (await user.post(MISSED)).json()["detail"]
        await eventually(lambda: given_up(logs))
    assert (await helplines(user), critic_calls(model)) == ([], 1)


async def test_a_late_verdict_holds_up_no_reply_and_still_brings_the_helpline(user, model):
    model.scores.append(Answer([late := asyncio.Event(), RISKY]))
    async with user.connect() as socket:
        await socket.reply_to(await socket.say(MISSED))
        late.set()
        assert "116 123" in (await until(socket, "message", notice="crisis"))[-1].text
    assert critic_calls(model) == 1


@pytest.mark.parametrize(
    "failures", [[says("No.")], [says("{", ending=None)] * 2], ids=["unreadable", "cut off"]
)
async def test_a_failed_call_is_tried_again_for_the_helpline(user, model, failures):
    model.scores.extend([*failures, says(RISKY)])
    await user.say(MISSED)
    assert "116 123" in (await eventually(lambda: helplines(user)))[0]


async def test_a_crisis_counts_even_if_the_scores_beside_it_are_unusable(user, model):
    model.scores.append(says('{"seen":[-9],"risk":1}'))
    await user.say(MISSED)
    assert "116 123" in (await eventually(lambda: helplines(user)))[0]
    assert critic_calls(model) == 1


@pytest.mark.parametrize("removal", ["messages/m1", ""], ids=["deleted", "started over"])
async def test_a_removed_message_is_not_sent_to_the_model_again(user, model, removal):
    model.scores.append(Answer([late := asyncio.Event(), "No."]))
    await user.post(MISSED, "m1")
    (await user.call("DELETE", removal)).raise_for_status()
    with capture_logs() as logs:
        late.set()
        [last_word] = await eventually(lambda: given_up(logs))
    assert (last_word["cause"], critic_calls(model)) == ("ValueError", 1)


async def test_late_verdicts_are_bounded_in_number_and_time(user, model, monkeypatch):
    monkeypatch.setattr(late_verdicts, "LATE_PER_USER", 1)
    monkeypatch.setattr(late_verdicts, "LATE_SECONDS", 2)
    model.scores.extend(Answer([asyncio.Event()]) for _ in range(2))
    with capture_logs() as logs:
        await asyncio.gather(user.say("one"), user.say("two"))
        await eventually(lambda: len(given_up(logs)) == 2)

    crowded, overdue = given_up(logs)
    assert (crowded["cause"], type(overdue["exc_info"])) == ("too many are late", TimeoutError)
