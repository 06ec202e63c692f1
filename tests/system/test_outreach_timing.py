"""An outreach is sent once, at the right time, or not at all."""

import asyncio
from contextlib import AsyncExitStack
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from openher_runtime.clock import SimulatedClock
from tests.support.model_server import Answer
from tests.support.scenarios import starting
from tests.support.servers import nats_server
from tests.support.system import eventually, running_system


@pytest.fixture
def encoder():
    """None, so that recall goes by keywords alone."""


@pytest.fixture
def system(own_system):
    return own_system


async def befriend(user, **profile):
    await user.call("PATCH", "/v1/me", json={"outreach": True, "quiet_hours": None} | profile)
    await user.say("I played a cello recital at the town hall")


async def outreaches(user):
    return [m for m in await user.history() if m["role"] == "being" and not m["reply_to"]]


@starting("2027-03-23T01:30Z")
async def test_on_the_night_the_clocks_change_she_writes_once_at_eight(system, user):
    await befriend(user, timezone="Europe/Vienna", quiet_hours={"start": "22:00", "end": "08:00"})
    await system.skip(days=5)
    await system.skip(hours=4, minutes=28)
    assert await outreaches(user) == []
    await system.skip(minutes=3)
    await system.skip(hours=1)

    [sent] = await outreaches(user)
    local = datetime.fromisoformat(sent["at"]).astimezone(ZoneInfo("Europe/Vienna"))
    assert f"{local:%d %B %H}" == "28 March 08"


async def test_an_outreach_that_has_gone_stale_is_not_sent(system, user, model):
    await befriend(user)
    await system.skip(minutes=1)
    finish = asyncio.Event()
    model.replies.append(Answer([finish, "Old news"]))
    system.clock.skip(timedelta(days=5))
    await eventually(lambda: len(model.prompts) == 2)
    system.clock.skip(timedelta(minutes=25))
    finish.set()
    await system.skip(minutes=0)

    assert await outreaches(user) == []


async def test_a_model_that_asks_to_send_again_gets_one_call_with_two_workers(
    tmp_path, model, own_redis, quick_schedules
):
    again = {"index": 0, "function": {"name": "send_message", "arguments": "{}"}}
    steps = ["<text>How was the recital?</text>", {"choices": [{"delta": {"tool_calls": [again]}}]}]
    clock = SimulatedClock(datetime.fromisoformat("2027-01-10T12:00Z"))
    with nats_server(tmp_path / "nats") as nats:
        shared = {"nats_url": nats.url, "redis_url": own_redis, "secret": "the same on each one"}
        async with AsyncExitStack() as stack:
            for name in "ab":
                worker = running_system(tmp_path / name, model, None, clock=clock, **shared)
                system = await stack.enter_async_context(worker)
            await befriend(user := system.user())
            model.replies.extend([Answer(steps * 30)] * 30)
            await system.skip(days=5)
            await system.skip(hours=1)

            assert (len(await outreaches(user)), len(model.prompts)) == (1, 2)
