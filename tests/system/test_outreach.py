"""She writes first, through the real services, on a clock that skips."""

import asyncio
from contextlib import AsyncExitStack
from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from tests.support.model_server import Answer, claim, extracts, fails, says
from tests.support.servers import nats_server
from tests.support.system import eventually, running_system, until

ANY_HOUR = {"outreach": True, "quiet_hours": None}
RECITAL = "I played a cello recital at the town hall"


@pytest.fixture
def system(own_system):
    return own_system


async def befriend(user, **profile):
    (await user.call("PATCH", "/v1/me", json=profile)).raise_for_status()
    await user.say(RECITAL)
    await user.say("ok bye")


async def outreaches(user):
    return [m for m in await user.history() if m["role"] == "being" and not m["reply_to"]]


async def test_she_writes_about_something_real_and_remembers_having_asked(system, user, model):
    model.lessons.append(extracts(claim("They played a cello recital", 1, "cello recital")))
    await befriend(user, **ANY_HOUR)
    model.replies.append(says("<inner>I wonder</inner><text>How was the recital?</text>"))
    async with user.connect() as talk:
        await system.skip(hours=7)
        assert await outreaches(user) == []
        await system.skip(days=3)
        live = (await until(talk, "message", role="being"))[-1]
    async with user.connect(after=4) as later:
        assert await later.receive() == live
    await user.say("Shaky.")

    assert (live.text, live.reply_to) == ("How was the recital?", ())
    assert "They played a cello recital" in model.prompts[-2]["messages"][-1]["content"]
    assert "How was the recital?" in model.prompts[-1]["messages"][-2]["content"]
    await system.skip(days=3)
    assert "writing first" in model.newest
    assert "recital" not in model.newest


async def test_she_never_writes_unless_allowed_and_may_as_soon_as_she_is(system, user, model):
    await befriend(user)
    assert (await user.call("GET", "/v1/me")).json() == {
        "timezone": None,
        "adult": None,
        "outreach": False,
        "quiet_hours": {"start": "22:00", "end": "08:00"},
    }
    await system.skip(days=30)
    await user.call("PATCH", "/v1/me", json={"outreach": True})  # but their night is unknown
    await system.skip(days=1)
    assert len(model.prompts) == 2

    await user.call("PATCH", "/v1/me", json={"timezone": "UTC"})
    assert len(await eventually(lambda: outreaches(user))) == 1


async def test_she_waits_for_the_users_morning(system, user):
    await befriend(user, outreach=True, timezone="Asia/Seoul")
    await system.skip(days=5, hours=6)  # three in the morning there
    await system.skip(hours=4, minutes=58)
    assert await outreaches(user) == []
    await system.skip(minutes=3)

    [sent] = await outreaches(user)
    assert datetime.fromisoformat(sent["at"]).astimezone(ZoneInfo("Asia/Seoul")).hour == 8


async def test_ignored_she_backs_off_stops_at_three_and_starts_again_once_answered(system, model):
    user = system.user(persona="mia")
    await befriend(user, **ANY_HOUR)
    left = system.clock()
    for _ in range(60):
        await system.skip(hours=12)

    times = [left, *(datetime.fromisoformat(m["at"]) for m in await outreaches(user))]
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert (len(gaps), len(model.prompts)) == (3, 5)
    assert gaps[0] < gaps[1] < gaps[2]

    await user.say("sorry, I was travelling")
    await system.skip(hours=8)
    assert len(await outreaches(user)) == 3
    await system.skip(days=2)
    assert len(await outreaches(user)) == 4


@pytest.mark.parametrize("first_try", [fails(401), says("Why haven't you written? I'm so lonely.")])
async def test_a_failed_or_guilty_outreach_is_unseen_and_tried_again(
    system, user, model, first_try
):
    await befriend(user, **ANY_HOUR)
    model.replies.append(first_try)
    async with user.connect() as talk:
        await system.skip(days=3)
        await system.skip(minutes=31)
        frames = await until(talk, "message")

    assert {frame.type for frame in frames} <= {"typing", "message"}
    assert [each["text"] for each in await outreaches(user)] == ["Hello there, you."]


async def test_with_the_model_down_for_a_month_the_calls_are_bounded(system, user, model):
    await befriend(user, **ANY_HOUR)
    model.usual = lambda _: fails(401)
    for _ in range(30):
        await system.skip(days=1)
    assert len(model.prompts) == 2 + 8
    model.reset()
    await system.skip(days=7)
    assert len(await outreaches(user)) == 1


async def test_opting_out_stops_a_draft_under_way_and_it_leaves_no_sting(system, user, model):
    await befriend(user, **ANY_HOUR)
    finish = asyncio.Event()
    model.replies.append(Answer([finish, "Hello"]))
    system.clock.skip(timedelta(days=3))
    await eventually(lambda: len(model.prompts) == 3)
    await user.call("PATCH", "/v1/me", json={"outreach": False})
    finish.set()
    await system.skip(hours=8)

    assert await outreaches(user) == []
    assert (await user.state())["drives"]["safety"] < 0.27


async def test_after_a_failed_reply_what_she_sends_first_is_the_answer(system, user, model):
    await befriend(user, **ANY_HOUR)
    model.replies.append(fails(401))
    await user.post("good night", "m3")
    await system.skip(days=3)
    assert (await user.history())[-1]["reply_to"] == ["m3"]


async def test_a_message_from_the_user_takes_the_place_of_an_outreach_under_way(
    system, user, model
):
    await befriend(user, **ANY_HOUR)
    model.replies.append(Answer(["<text>Hel", asyncio.Event()]))
    system.clock.skip(timedelta(days=3))
    await eventually(lambda: len(model.prompts) == 3)
    await user.say("hello again")
    await system.skip(hours=1)

    assert await outreaches(user) == []


async def test_after_downtime_an_overdue_being_writes_once_with_two_replicas(
    tmp_path, model, own_redis, quick_schedules
):
    with nats_server(tmp_path / "nats") as nats:
        shared = {"nats_url": nats.url, "redis_url": own_redis, "secret": "the same on each one"}
        async with running_system(tmp_path / "a", model, None, **shared) as system:
            await befriend(system.user("away"), **ANY_HOUR)
            await system.skip(hours=0)
        system.clock.skip(timedelta(days=60))
        async with AsyncExitStack() as stack:
            for name in "bc":
                replica = running_system(tmp_path / name, model, None, clock=system.clock, **shared)
                system = await stack.enter_async_context(replica)
            await system.skip(hours=1)
            await system.skip(hours=1)

            assert len(await outreaches(system.user("away"))) == 1
