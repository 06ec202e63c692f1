"""Reminders and the word on a plan's day, through the real services, on a clock that skips."""

import asyncio
from contextlib import AsyncExitStack
from datetime import datetime, timedelta

import pytest

from openher_contracts.reminders import MAX_REMINDERS
from tests.support.model_server import Answer, claim, extracts, fails, judges, says
from tests.support.servers import nats_server
from tests.support.system import eventually, on_disk, running_system, until

# The clock starts at noon on Wednesday 1 May 2030.
PROMISE = '<text>I will.</text><remind at="2030-05-03 09:00">llamar a mamá</remind>'


@pytest.fixture
def system(own_system):
    return own_system


async def remind(system, user, text="water the ferns", **duration):
    at = system.clock() + timedelta(**duration or {"hours": 2})
    return await user.call("POST", "reminders", json={"text": text, "at": at.isoformat()})


async def waiting(user):
    return (await user.call("GET", "reminders")).raise_for_status().json()["reminders"]


async def unasked(user):
    return [m for m in await user.history() if m["role"] == "being" and not m["reply_to"]]


async def test_her_promise_is_kept_once_on_their_friday_with_outreach_off(system, user, model):
    model.replies += [says(PROMISE), says("<text>¡Llama a tu madre!</text>")]
    async with user.connect(timezone="Europe/Madrid") as talk:
        await talk.say("recuérdame el viernes llamar a mamá")
        frames = await until(talk, "message", role="being")
    assert "".join(each.text for each in frames if each.type == "delta") == "I will."
    assert "you cannot write first" in model.prompts[0]["messages"][0]["content"]
    assert [each["at"] for each in await waiting(user)] == ["2030-05-03T09:00:00+02:00"]

    await system.skip(days=1, hours=18, minutes=55)
    assert await unasked(user) == []
    await system.skip(minutes=6)
    assert '"llamar a mamá", set for Fri 3 May 2030, 09:00' in model.newest
    await system.skip(days=9)

    assert [each["text"] for each in await unasked(user)] == ["¡Llama a tu madre!"]
    assert await waiting(user) == []


async def test_a_plain_request_is_met_though_the_model_only_says_yes(system, user):
    reply = await user.say("Remind me on Friday to call Mum")

    [reminder] = await waiting(user)
    assert reply["text"].endswith("\n⏰ call Mum · 2030-05-03 09:00 UTC")
    assert (reminder["text"], reminder["at"]) == ("call Mum", "2030-05-03T09:00:00Z")


@pytest.mark.parametrize("trouble", [fails(401), Answer([asyncio.Event()])], ids=["down", "hangs"])
async def test_with_no_model_it_comes_as_plain_text(system, user, model, trouble):
    await remind(system, user)
    model.usual = lambda _: trouble
    system.clock.skip(timedelta(hours=2))
    await eventually(lambda: model.prompts)
    system.clock.skip(timedelta(seconds=61))

    assert [each["text"] for each in await eventually(lambda: unasked(user))] == [
        "⏰ water the ferns"
    ]
    assert await waiting(user) == []


async def test_one_that_their_message_interrupts_follows_her_reply(system, user, model):
    await remind(system, user)
    model.replies += [Answer([asyncio.Event()]), says("Hi."), says("Ferns!")]
    system.clock.skip(timedelta(hours=2))
    await eventually(lambda: model.prompts)
    await user.say("hello")
    await system.skip(seconds=5)

    assert [each["text"] for each in await user.history()] == ["hello", "Hi.", "Ferns!"]


async def test_they_are_listed_in_order_and_cancelled_by_call_or_by_asking(system, user, model):
    later = (await remind(system, user, "ferns", days=2)).json()
    await remind(system, user, "zanzibar", days=1)
    await remind(system, user, "bins", hours=1)
    assert (await user.call("POST", "reminders", json=later)).json() == later
    listed = await waiting(user)
    assert [each["text"] for each in listed] == ["bins", "zanzibar", "ferns"]
    assert await waiting(system.user()) == []

    path = f"reminders/{listed[1]['id']}"
    assert [(await user.call("DELETE", path)).status_code for _ in range(2)] == [200, 404]
    await eventually(lambda: not on_disk(system, "zanzibar"))
    model.replies.append(says("<text>Fine.</text><cancel>1</cancel>"))
    await user.say("forget about the bins")

    assert await waiting(user) == [later]
    exported = (await user.call("GET", "/v1/me/export")).json()
    assert exported["beings"]["luna"]["reminders"] == [later]


@pytest.mark.parametrize(
    "body",
    [
        {"text": "x", "at": "2020-01-01T00:00:00Z"},
        {"text": "x", "at": "9999-12-31T23:59:59-12:00"},
        {"text": "x", "at": "2031-01-01T09:00:00"},
        {"text": " ", "at": "2031-01-01T09:00:00Z"},
        {"text": "x" * 501, "at": "2031-01-01T09:00:00Z"},
    ],
)
async def test_a_bad_one_is_refused(user, body):
    assert (await user.call("POST", "reminders", json=body)).status_code == 422


async def test_past_the_limit_both_they_and_she_are_told(system, user, model):
    for number in range(MAX_REMINDERS):
        (await remind(system, user, f"pill {number}")).raise_for_status()
    assert "Cancel one first" in (await remind(system, user)).json()["detail"]
    await user.say("hello")
    assert "you can set no other" in model.newest


@pytest.mark.parametrize("path", ["messages/m1", "", "/v1/me"])
async def test_it_goes_with_its_message_and_with_the_being(system, user, model, path):
    model.replies.append(says(PROMISE))
    await user.post("recuérdame el viernes llamar a mamá", "m1")
    (await user.call("DELETE", path)).raise_for_status()
    await system.skip(days=3)

    assert await unasked(user) == []
    await eventually(lambda: not on_disk(system, "llamar"))


async def test_a_regenerated_reply_takes_its_promise_back(system, user, model):
    model.replies += [says(PROMISE), says(PROMISE.replace("09:00", "18:00"))]
    await user.say("recuérdame el viernes llamar a mamá")
    await user.call("POST", "regenerate")

    assert "set already" not in model.newest
    assert [each["at"] for each in await waiting(user)] == ["2030-05-03T18:00:00Z"]


async def test_after_downtime_two_replicas_send_it_once(
    tmp_path, model, own_redis, quick_schedules
):
    with nats_server(tmp_path / "nats") as nats:
        shared = {"nats_url": nats.url, "redis_url": own_redis, "secret": "the same on each one"}
        async with running_system(tmp_path / "a", model, None, **shared) as system:
            await remind(system, system.user("away"))
        system.clock.skip(timedelta(days=1))
        async with AsyncExitStack() as stack:
            for name in "bc":
                replica = running_system(tmp_path / name, model, None, clock=system.clock, **shared)
                system = await stack.enter_async_context(replica)
            await system.skip(minutes=5)
            await system.skip(minutes=5)

            assert len(await unasked(system.user("away"))) == 1


async def plan(system, user, model, text, when):
    await user.call("PATCH", "/v1/me", json={"outreach": True, "timezone": "Europe/London"})
    model.lessons.append(
        extracts(claim("They have a relaunch", 1, "relaunch", kind="plan", when=when))
    )
    await user.say(text)
    await system.skip(minutes=1)


async def test_a_plan_gets_one_word_on_its_day_though_three_went_unanswered(system, user, model):
    await plan(system, user, model, "The relaunch is on 29 May", "on 29 May")
    for _ in range(27 * 2):
        await system.skip(hours=12)
    assert len(await unasked(user)) == 3
    assert not any("relaunch" in each["messages"][-1]["content"] for each in model.prompts[1:])
    for _ in range(16):
        await system.skip(hours=3)

    *_, word = sent = await unasked(user)
    assert (len(sent), datetime.fromisoformat(word["at"]).day) == (4, 29)
    assert '1. "They have a relaunch" (that is today)' in model.newest


async def test_a_plan_with_a_reminder_is_not_raised_twice_that_day(system, user, model):
    model.replies.append(says(PROMISE))
    await plan(system, user, model, "The relaunch is on Friday, do tell me", "on Friday")
    for _ in range(20):
        await system.skip(hours=3)

    assert not any("that is today" in each["messages"][-1]["content"] for each in model.prompts)
    assert any("what you promised" in each["messages"][-1]["content"] for each in model.prompts)


async def test_two_plain_requests_for_the_same_time_are_two_reminders(user):
    await user.say("Remind me on Friday to call Mum")
    await user.say("Remind me on Friday to buy milk")

    assert [each["text"] for each in await waiting(user)] == ["call Mum", "buy milk"]


async def test_it_goes_with_an_earlier_message_whose_words_it_took(user, model):
    await user.post("My biopsy at the Zanzibar clinic is soon", "m1")
    model.replies.append(says(PROMISE.replace("llamar a mamá", "biopsy at the Zanzibar clinic")))
    await user.say("give me a nudge that morning?")
    await user.call("DELETE", "messages/m1")

    assert await waiting(user) == []


@pytest.mark.parametrize("method", ["PATCH", "DELETE"])
async def test_it_outlasts_a_change_to_another_fact_of_its_message(system, user, model, method):
    model.replies.append(says(PROMISE.replace("llamar a mamá", "ring the dentist")))
    model.lessons.append(extracts(claim("Their dentist is Dr Okafor", 1, "Dr Okafor")))
    await user.say("My dentist is Dr Okafor. Nudge me to ring the dentist")
    await system.skip(minutes=1)
    (
        await user.call(method, "memories/fact-1", json={"text": "They see Dr Okoro"})
    ).raise_for_status()

    assert len(await waiting(user)) == 1


async def test_an_edited_request_is_not_said_to_be_set_already(system, user, model):
    model.replies.append(says(PROMISE))
    await user.post("recuérdame llamar a mamá", "m1")
    await remind(system, user, minutes=1)
    await system.skip(minutes=2)
    await user.call("PATCH", "messages/m1", json={"text": "recuérdame otra cosa"})

    assert "mamá" not in model.newest


async def test_a_regenerated_reply_takes_its_cancellation_back(system, user, model):
    reminder = (await remind(system, user)).json()
    model.replies += [says("<text>Gone.</text><cancel>1</cancel>"), says("Which one?")]
    await user.say("cancel that thing")
    assert await waiting(user) == []
    await user.call("POST", "regenerate")

    assert await waiting(user) == [reminder]


@pytest.mark.parametrize("system_options", [{"perception": "model"}])
async def test_words_of_crisis_get_a_helpline_and_are_never_sent_back(system, user, model):
    model.scores += [judges("en", risk=1)] * 2
    await user.say("Remind me in 1 minute to kill myself")
    refused = await remind(system, user, "kill myself tonight")

    assert (refused.status_code, await waiting(user)) == (422, [])
    assert "findahelpline.com" in refused.json()["detail"]
    assert (await remind(system, user, "take all my pills tonight")).is_success


async def test_with_no_critic_such_words_still_bring_a_helpline(system, user):
    await remind(system, user, "kill myself tonight")
    await system.skip(seconds=0)

    assert [each["notice"] for each in await user.history(notices=True)] == ["crisis"]


async def test_none_is_sent_to_a_minor(system, user):
    await remind(system, user)
    await user.call("PATCH", "/v1/me", json={"adult": False})
    await system.skip(days=2)

    assert await unasked(user) == []


async def test_deleting_a_later_message_that_shares_its_word_leaves_it(user, model):
    model.replies.append(says(PROMISE.replace("llamar a mamá", "take your medication")))
    await user.say("nudge me about my meds")
    await user.post("My dog hates his medication", "m2")
    await user.call("DELETE", "messages/m2")

    assert len(await waiting(user)) == 1


async def test_it_outlasts_a_correction_of_a_fact_from_its_own_sentence(system, user, model):
    model.lessons.append(extracts(claim("They live in Leeds", 1, "in Leeds")))
    model.replies.append(says(PROMISE.replace("llamar a mamá", "renew the passport")))
    await user.say("I live in Leeds now, so nudge me to renew the passport")
    await system.skip(minutes=1)
    await user.call("PATCH", "memories/fact-1", json={"text": "They live in York"})

    assert len(await waiting(user)) == 1


@pytest.mark.parametrize(("deleted", "left"), [("m1", 0), ("m2", 1)])
async def test_of_a_burst_it_goes_only_with_the_request(user, model, deleted, left):
    await user.say("I should call Mum more often")
    model.replies.append(fails(401))
    await user.post("Remind me on Friday to call Mum", "m1")
    await user.post("lovely weather", "m2")
    await user.call("DELETE", f"messages/{deleted}")

    assert len(await waiting(user)) == left
