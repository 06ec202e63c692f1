"""The list of services against the running system, and a service that is switched off."""

import asyncio

import pytest

from openher_contracts.bus.commands import Forget
from openher_contracts.bus.queries import Export
from openher_contracts.bus.requests import Done
from openher_contracts.services import SERVICES
from openher_runtime.bus import retention, topology
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings, load
from tests.support.system import eventually, running_system


@pytest.fixture(autouse=True)
def quick_sweeps(monkeypatch, quick_schedules):
    monkeypatch.setattr(retention, "SWEEP_SECONDS", 0.05)


async def kept(system, user):
    """The kinds of document and the schedules that name the user's being."""
    store, being = system.runtime.store, user.being
    documents = {key.partition(":")[0] async for key in store.listing() if being.key in key}
    return documents, {due.name async for due in store.due_times() if being.user in due.key}


async def test_the_list_names_only_events_that_are_handled_and_all_that_is_stored(own_system):
    user, jetstream = own_system.user(), own_system.runtime.bus.streams.jetstream
    await user.call("PATCH", "/v1/me", json={"timezone": "UTC", "outreach": True})
    await user.say("I keep bees")
    await own_system.skip(days=10)

    for consumer in topology.consumers_of(SERVICES.values()):

        async def is_pulled(consumer=consumer):
            return (await jetstream.consumer_info(consumer.stream, consumer.name)).num_waiting

        assert await eventually(is_pulled), consumer
    documents, schedules = await kept(own_system, user)
    assert documents <= {kind for each in SERVICES.values() for kind in each.documents}
    assert schedules <= {name for each in SERVICES.values() for name in each.schedules}


@pytest.mark.parametrize("owner", [each.name for each in SERVICES.values() if each.documents])
async def test_every_owner_of_data_answers_export_and_forget(system, user, owner):
    bus = system.runtime.bus
    assert (await bus.request(Export(being=user.being), to=owner)).parts
    if owner != "memory":  # which sends it
        order = Forget(being=user.being, generation=1, from_seq=0, through_seq=0, attempt=0)
        assert await bus.request(order, to=owner) == Done()


async def test_switched_on_again_she_writes_once_to_someone_who_talked_meanwhile(tmp_path, model):
    async with running_system(tmp_path, model, None, services_off="proactive") as system:
        user = system.user("someone")
        await user.call("PATCH", "/v1/me", json={"quiet_hours": None, "outreach": True})
        await user.say("hello")
        await system.skip(days=10)
        await asyncio.sleep(5 * retention.SWEEP_SECONDS)
        clock = system.clock

    async with running_system(tmp_path, model, None, clock=clock) as system:
        await system.skip(seconds=1)
        history = await system.user("someone").history()
    assert [bool(each["reply_to"]) for each in history if each["role"] == "being"] == [True, False]


async def test_a_service_that_is_off_stalls_nothing_and_its_data_is_still_the_users(
    tmp_path, model
):
    async with running_system(tmp_path, model, None) as system:
        user = system.user("someone")
        await user.call("PATCH", "/v1/me", json={"timezone": "UTC", "outreach": True})
        await user.say("hello")
        await system.skip(days=10)
        clock = system.clock

    async with running_system(
        tmp_path, model, None, clock=clock, services_off="proactive"
    ) as system:
        user, jetstream = system.user("someone"), system.runtime.bus.streams.jetstream
        await user.say("hello again")
        await system.skip(days=10)
        assert (await user.history())[-1]["reply_to"]
        assert (await user.call("GET", "/readyz")).is_success

        async def is_swept():
            return not (await jetstream.stream_info(topology.BACKGROUND)).state.messages

        await eventually(is_swept)
        export = (await user.call("GET", "/v1/me/export")).json()
        assert export["beings"]["luna"]["longing"]["turns"] == 2

        assert (await user.call("DELETE", "/v1/me")).is_success
        documents, schedules = await kept(system, user)
        assert "longing" not in documents
        assert "outreach" not in schedules

    async with running_system(tmp_path, model, None, clock=clock) as system:
        user = system.user("someone")
        await user.call("PATCH", "/v1/me", json={"timezone": "UTC", "outreach": True})
        await user.say("hello once more")
        await system.skip(days=10)
        assert (await user.history())[-1]["reply_to"] == []


@pytest.mark.parametrize("name", ["memory", "nonsense"])
def test_only_a_service_that_no_turn_needs_can_be_switched_off(name):
    with pytest.raises(SetupError, match="can be switched off: proactive"):
        load(Settings, services_off=name)
