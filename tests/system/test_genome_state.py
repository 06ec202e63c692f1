"""A turn that is tried again moves her drives and the relationship once."""

import pytest

from openher_runtime.bus import middleware
from tests.support.model_server import says
from tests.support.scenarios import import_yesterday


@pytest.fixture
def encoder():
    """None, so that recall goes by keywords alone."""


@pytest.fixture
def system(own_system):
    return own_system


async def test_a_regenerated_reply_moves_her_drives_once(system, user, model):
    model.replies.append(says("Shall we take the red kayak?"))
    await user.say("I have a parrot")
    once = await user.state()
    (await user.call("POST", "regenerate")).raise_for_status()

    assert (await user.state())["drives"] == pytest.approx(once["drives"], abs=1e-3)
    assert await user.memories("kayak") == []


async def test_a_failed_read_after_a_long_talk_writes_nothing_over_it(system, user, monkeypatch):
    await import_yesterday(system, user, ["ok"] * 2 * 195)
    for _ in range(5):
        await user.say("you are wonderful, thank you")
    await system.skip(minutes=1)
    store, key = system.runtime.store, f"genome:{user.being.key}"
    genome, history, state = await store.get(key), await user.history(), await user.state()

    async def failing(name, get=store.get):
        if name == key:
            raise OSError("disk I/O error")
        return await get(name)

    with monkeypatch.context() as patch:
        patch.setattr(middleware, "RETRY_DELAYS", (0.01,))
        patch.setattr(store, "get", failing)
        failed = await user.post("hi", "hi")
    assert (failed.status_code, failed.json()["retryable"]) == (503, True)
    assert await store.get(key) == genome

    assert (await user.post("hi", "hi")).json()["reply_to"] == ["hi"]
    assert (await user.history())[:-2] == history
    as_before = pytest.approx(state["relationship"], abs=0.05)
    assert (await user.state())["relationship"] == as_before
    assert (await system.user().state())["relationship"] != as_before
