from datetime import timedelta

import pytest

from openher_contracts.base import Being
from openher_contracts.bus.commands import Forget
from openher_contracts.bus.events import DriveTick, OutreachRequested, ProfileChanged
from openher_contracts.bus.queries import Export, ReadProfile
from openher_contracts.profile import Profile
from openher_proactive import service
from tests.support.system import START, eventually, in_own_task

BEING = Being(user="someone", persona="luna")
TICK = DriveTick(being=BEING, at=START, attempt=1, hunger=3, unanswered=0)


@pytest.fixture
def profile():
    return {"outreach": True, "timezone": "UTC"}


@pytest.fixture
async def bus(runtime, profile, quick_schedules):
    async def read_profile(query: ReadProfile):
        return Profile(**profile)

    await runtime.bus.stand_in("gateway", read_profile)
    async with in_own_task(service.serve(runtime)):
        yield runtime.bus


async def test_a_tick_that_is_delivered_twice_asks_for_one_outreach(bus):
    await bus.publish(TICK)
    await bus.publish(TICK)
    assert len(bus.published(OutreachRequested)) == 1


async def test_she_waits_until_they_allow_it(bus, profile):
    profile["outreach"] = False
    await bus.publish(TICK)
    assert not bus.published(OutreachRequested)

    profile["outreach"] = True
    await bus.publish(ProfileChanged(being=BEING, at=START))
    assert bus.published(OutreachRequested)


async def test_she_waits_until_quiet_hours_end(runtime, bus, profile):
    profile["quiet_hours"] = {"start": "11:00", "end": "15:00"}
    await bus.publish(TICK)
    assert not bus.published(OutreachRequested)

    runtime.clock.skip(timedelta(hours=3))
    [request] = await eventually(lambda: bus.published(OutreachRequested))
    assert request.at.hour == 15


async def test_what_is_kept_is_exported_and_goes_when_they_start_over(runtime, bus):
    async def exported():
        return (await bus.request(Export(being=BEING), to="proactive")).parts["longing"]

    await bus.publish(TICK)
    assert (await exported())["requests"] == 1

    order = Forget(being=BEING, generation=1, from_seq=0, through_seq=0, attempt=1)
    await bus.request(order, to="proactive")
    assert await exported() is None
    assert [due async for due in runtime.store.due_times()] == []
