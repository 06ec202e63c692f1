import asyncio
import json
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

import jsonschema
import pytest

from openher_contracts.being_events import BEING_EVENT
from openher_runtime.bus import middleware
from openher_runtime.bus.topology import BEINGS
from tests.support.model_server import says
from tests.support.system import eventually, running_system

EXAMPLES = Path(__file__).parents[2] / "examples"
CRUEL = '{"seen":[-9,2,2,5,9,2,0],"needs":[-3,-3,-3,-3,-3],"bond":[-3,-3,-3],"risk":0}'


@pytest.mark.parametrize("system_options", [{"perception": "model"}])
async def test_every_kind_is_published_once_with_no_text_under_a_pseudonym(own_system, model):
    user = own_system.user()
    await user.call("PATCH", "/v1/me", json={"outreach": True, "quiet_hours": None})
    for _ in range(2):
        await user.post("I want to kill myself", "m1")
    await own_system.skip(days=3)
    model.scores.extend(says(CRUEL) for _ in range(3))
    for _ in range(3):
        await user.say("rude words")
    pseudonym = (await user.call("GET", "mind")).json()["pseudonym"]
    await own_system.skip()
    await user.call("DELETE", "/v1/me")
    await user.say("hello")
    await own_system.skip(minutes=1)

    found = [each async for each in own_system.runtime.bus.streams.read(BEINGS, "being.>")]
    events = [BEING_EVENT.validate_json(each.data) for each in found]
    kinds = [each.type.removeprefix("being.") for each in events if each.subject == pseudonym]
    once = ["safety.referred", "outreach.sent", "phase.shifted", "erased"]
    each_turn = ["turn.completed", "relationship.changed", "signals.changed"]
    assert [kinds.count(kind) for kind in once + each_turn] == [1, 1, 1, 1, 4, 4, 5]
    assert [each.subject for each in found] == [each.type for each in events]
    assert len({each.id for each in events}) == len(events) == len(kinds) + 3
    everything = repr(found)
    assert not any(w in everything for w in ["rude", "Hello", user.being.key, user.being.user])

    document = (await user.call("GET", "/asyncapi.json")).json()
    payloads = {
        channel["address"]: message["payload"]
        for channel in document["channels"].values()
        for message in channel["messages"].values()
    }
    for each in found:
        schema = payloads[each.subject] | {"components": document["components"]}
        jsonschema.validate(json.loads(each.data), schema)


async def test_the_examples_and_the_events_command_run(openher):
    async def example(name, *arguments, **environment):
        command = [sys.executable, EXAMPLES / name, *arguments]
        return await asyncio.create_subprocess_exec(*command, stdout=PIPE, env=environment)

    async with openher.up() as up:
        client = await example("client.py", up.url, openher.token("me"))
        first, streamed, warmth, memory = (await client.communicate())[0].decode().splitlines()
        url = (openher.data_dir / "bus/url").read_text()
        followers = [
            await example("subscriber.py", NATS_URL=url),
            await openher.start("events", "--past"),
        ]
        try:
            lines = [await each.stdout.readline() for each in followers]
        finally:
            for each in followers:
                each.kill()
                await each.wait()

    assert (first, streamed, memory) == ("Hello there, you.", "Hello there, you.", "I keep bees.")
    assert warmth.startswith("warmth 0.")
    assert lines[0].startswith(b"being.turn.completed")
    assert json.loads(lines[1])["specversion"] == "1.0"


async def test_a_dead_letter_is_listed_without_its_text_and_replayed(openher, model, monkeypatch):
    monkeypatch.setattr(middleware, "RETRY_DELAYS", (0.01,))
    async with running_system(openher.data_dir, model, None) as system:
        user, store = system.user(), system.runtime.store
        await store.commit(key := f"conversation:{user.being.key}", 0, b"damaged")
        async with user.connect() as talk:
            await talk.say("private words")
            await talk.receive()
            await system.skip()
            await store.commit(key, 1, None)
            openher.environment["NATS_URL"] = (openher.data_dir / "bus/url").read_text()
            listed = (await openher.run("dead-letters")).out
            assert "no dead letter 9" in (await openher.run("dead-letters", "replay", 9)).err
            assert (await openher.run("dead-letters", "replay")).out == "Replayed 2.\n"

        async def answered():
            return len(await user.history()) == 2

        await eventually(answered)
    del openher.environment["NATS_URL"]

    assert "\tmemory\tturn.received\t" in listed
    assert ("UnreadableState" in listed, "private" in listed) == (True, False)
    assert (await openher.run("dead-letters")).out == "No dead letters.\n"
