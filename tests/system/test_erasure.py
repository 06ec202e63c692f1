"""Erasure is complete whatever races with it, and however damaged a document is."""

import asyncio
from datetime import timedelta

import pytest

from openher_contracts.base import Epoch
from openher_contracts.bus.commands import StartOver
from openher_runtime.bus import Bus, retention
from tests.support.model_server import claim, extracts, fails
from tests.support.system import eventually, on_disk

SECRET = "zanzibar"
DAMAGE = {"cut": lambda data: data[:-2], "garbled": lambda data: b"\xff" * len(data)}


@pytest.fixture
def system_options(monkeypatch):
    monkeypatch.setattr(retention, "SWEEP_SECONDS", 0.1)
    return {}


@pytest.fixture
def system(own_system):
    return own_system


@pytest.fixture
def hold(monkeypatch):
    """Holds the first event or query of a kind on its way to the bus, until it is let go."""

    def holding(method, kind):
        reached, release, send = asyncio.Event(), asyncio.Event(), getattr(Bus, method)

        async def held(bus, message, **options):
            if message.kind == kind and not reached.is_set():
                reached.set()
                await release.wait()
            return await send(bus, message, **options)

        monkeypatch.setattr(Bus, method, held)
        return reached, release

    return holding


async def assert_nothing_is_left(system, user):
    await system.skip(minutes=1)
    assert SECRET not in (await user.call("GET", "/v1/me/export")).text
    assert await user.history() == []
    await eventually(lambda: not on_disk(system, SECRET))


@pytest.mark.parametrize("path", ["", "/v1/me"])
@pytest.mark.parametrize("slow", ["message", "import"])
async def test_what_was_sent_before_and_lands_after_is_refused(system, user, hold, slow, path):
    if slow == "message":
        reached, release = hold("publish", "turn.received")
        sending = asyncio.create_task(user.post(SECRET))
    else:
        reached, release = hold("request", "memory.import")
        past = [{"id": "1", "role": "user", "text": SECRET, "at": system.clock().isoformat()}]
        sending = asyncio.create_task(user.call("POST", "history", json={"messages": past}))
    await reached.wait()
    (await user.call("DELETE", path)).raise_for_status()
    release.set()

    assert (await sending).json()["code"] == "conflict"
    await assert_nothing_is_left(system, user)
    assert (await user.post("hello")).is_success


async def test_what_is_sent_during_an_erasure_can_be_exported_and_erased(system, user, hold):
    kai = system.user(user.name, "kai")
    await kai.say("hello")
    reached, release = hold("request", "memory.reset")
    erasing = asyncio.create_task(user.call("DELETE", "/v1/me"))
    await reached.wait()
    await system.skip()
    for each in (user, kai):  # one of them may yet be started over
        await each.say(SECRET)
    release.set()
    await erasing

    assert SECRET in (await user.call("GET", "/v1/me/export")).text
    await user.call("DELETE", "/v1/me")
    await assert_nothing_is_left(system, kai)
    assert await system.runtime.store.get(f"profile:{user.being.user}") is None


async def test_a_being_that_the_profile_does_not_list_is_exported_and_erased(system, user):
    await user.say(SECRET)
    store, key = system.runtime.store, f"profile:{user.being.user}"
    await store.commit(key, (await store.get(key)).version, None)

    assert SECRET in (await user.call("GET", "/v1/me/export")).text
    await user.call("DELETE", "/v1/me")
    await assert_nothing_is_left(system, user)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("kinds", ["conversation", "knowledge", "profile", "all"])
async def test_damaged_documents_are_erased_and_she_talks_again(system, user, model, kinds, damage):
    await user.call("DELETE")  # so that counters that are lost would matter
    model.lessons.append(extracts(claim(SECRET, 1, SECRET), summary=SECRET))
    await user.say(f"I hid gold in {SECRET}")
    await system.skip(minutes=1)
    store = system.runtime.store
    for key in [key async for key in store.listing() if kinds in ("all", key.partition(":")[0])]:
        stored = await store.get(key)
        await store.commit(key, stored.version, DAMAGE[damage](stored.data))

    (await user.call("DELETE", "/v1/me")).raise_for_status()
    await assert_nothing_is_left(system, user)
    await user.say("hello")
    export = (await user.call("GET", "/v1/me/export")).json()
    assert export["beings"]["luna"]["genome"]["number"] == 1


async def test_a_deletion_during_an_unfinished_start_over_leaves_her_learning(system, user, hold):
    reached, release = hold("request", "{service}.forget")
    order = StartOver(being=user.being, epoch=Epoch(series="another gateway", number=1))
    starting_over = asyncio.create_task(system.runtime.bus.request(order))
    await reached.wait()
    past = [{"id": "1", "role": "user", "text": "oops", "at": system.clock().isoformat()}]
    await user.call("POST", "history", json={"messages": past})
    await user.call("DELETE", "messages/1")
    release.set()
    await starting_over
    await user.say("My name is Priya")
    await system.skip(minutes=1)

    assert [each["text"] for each in await user.memories()] == ["Their name is Priya"]


async def test_a_minor_stays_stopped_through_a_damaged_profile(system, user):
    await user.call("PATCH", "/v1/me", json={"adult": False})
    store, key = system.runtime.store, f"profile:{user.being.user}"
    stored = await store.get(key)
    await store.commit(key, stored.version, stored.data[:-2])
    await user.call("DELETE", "/v1/me")

    assert (await user.post("hello")).json()["code"] == "minor"


@pytest.mark.parametrize("path", ["", "/v1/me"])
async def test_a_clock_that_is_set_back_loses_no_message_or_retry(system, user, model, path):
    await user.say("hello")
    await user.call("DELETE", path)
    system.clock.skip(timedelta(hours=-8))
    model.replies.append(fails(401))
    assert (await user.post("hello again", "m1")).json()["code"] == "model_auth"
    system.clock.skip(timedelta(hours=-8))

    assert (await user.post("hello again", "m1")).json()["reply_to"] == ["m1"]
