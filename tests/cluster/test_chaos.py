"""Faults under load, with every service in a process of its own. `make chaos` runs the long set."""

import asyncio
import signal
from contextlib import asynccontextmanager

import nats
import pytest

from openher_contracts.bus.events import EVENTS
from openher_contracts.services import SERVICES
from openher_runtime.bus.topology import TURNS
from tests.support.crowd import crowd_of
from tests.support.fleet import get, running_fleet
from tests.support.model_server import REPLY, Answer, fails, model_server, says
from tests.support.servers import nats_cluster, redis_cluster
from tests.support.system import in_own_task, until

PAIRS = ["gateway", "memory", "actor"]
SETTINGS = {
    "OPENHER_PERCEPTION": "reflex",
    "OPENHER_MESSAGES_PER_MINUTE": "10000",
    "OPENHER_MODEL_TIMEOUT": "3",
}


def unhurried(_):
    answer = says(REPLY, size=20)
    answer.steps.insert(2, 0.2)
    return answer


@asynccontextmanager
async def talking_fleet(folder, names, **settings):
    async with model_server() as model:
        model.usual = unhurried
        async with running_fleet(folder, model.environment() | SETTINGS | settings, names) as fleet:
            fleet.model = model
            yield fleet
    assert "hello" not in fleet.log.read_text()


@pytest.fixture(scope="module")
async def fleet(tmp_path_factory):
    names = [*SERVICES, *PAIRS]
    async with in_own_task(talking_fleet(tmp_path_factory.mktemp("f"), names)) as fleet:
        yield fleet


def kill(*names):
    async def fault(fleet):
        for replica in [fleet[name][-1] for name in names]:
            await replica.kill()
            await replica.start()

    return fault


def pause(name):
    async def fault(fleet):
        fleet[name][0].process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(9)
        fleet[name][0].process.send_signal(signal.SIGCONT)

    return fault


def restart(name, after=1):
    async def fault(fleet):
        getattr(fleet, name).kill()
        await asyncio.sleep(after)
        getattr(fleet, name).start()

    return fault


def model_gives(answer, seconds):
    async def fault(fleet):
        fleet.model.usual = lambda _: answer
        await asyncio.sleep(seconds)
        fleet.model.usual = unhurried

    return fault


async def double_and_poison(fleet):
    async def again(message):
        if "Copy" not in (message.headers or {}):
            await asyncio.sleep(0.02)
            await client.publish(message.subject, message.data, headers={"Copy": "yes"})

    async with await nats.connect(fleet.nats_url) as client:
        for event in EVENTS.values():
            await client.publish(f"{event.kind}.{fleet.user('nobody').being.key}", b"\xff")
            await client.flush()
            await client.subscribe(f"{event.kind}.*", cb=again)
        await asyncio.sleep(2)


QUICK = {
    "kill one of each pair": kill(*PAIRS),
    "restart Redis": restart("redis"),
    "double and poison events": double_and_poison,
    "429": model_gives(fails(429), 1.5),
}
LONG = QUICK | {
    **{f"kill {name}": kill(name) for name in SERVICES},
    **{f"pause {name}": pause(name) for name in PAIRS},
    "kill everything": kill(*SERVICES),
    "restart NATS": restart("nats"),
    "Redis away for long": restart("redis", after=30),
    "hang": model_gives(Answer([600]), 5),
}


@pytest.mark.parametrize("fault", QUICK)
async def test_nothing_is_lost_or_doubled(fleet, fault):
    async with crowd_of(fleet, 4) as crowd:
        await QUICK[fault](fleet)
        await crowd.flows(90)


@pytest.mark.chaos
@pytest.mark.parametrize("fault", LONG)
async def test_turns_flow_again_within_15_seconds(fleet, fault):
    async with crowd_of(fleet, 16) as crowd:
        await LONG[fault](fleet)
        await crowd.flows(15)


@pytest.mark.chaos
async def test_turns_survive_the_death_of_a_nats_clusters_leader(tmp_path):
    with nats_cluster(tmp_path / "n") as servers, redis_cluster(tmp_path / "r") as redis:
        urls = [server.url for server in servers.values()]
        settings = {"NATS_URL": ",".join(urls), "REDIS_URL": redis.url}
        async with (
            talking_fleet(tmp_path, SERVICES, OPENHER_STREAM_REPLICAS="3", **settings) as fleet,
            crowd_of(fleet, 16) as crowd,
        ):
            async with await nats.connect(urls) as client:
                cluster = (await client.jetstream().stream_info(TURNS)).cluster
            assert len(cluster.replicas) == 2
            servers[cluster.leader].kill()
            await crowd.flows(15)


async def test_a_users_devices_may_be_on_different_gateways(fleet):
    async with fleet.user("two", 0).connect() as phone, fleet.user("two", 1).connect() as laptop:
        id = await phone.say("hello")
        assert await phone.reply_to(id) == await laptop.reply_to(id)


async def test_a_replica_that_is_told_to_stop_finishes_its_reply_first(fleet):
    finish, asked = asyncio.Event(), len(fleet.model.prompts)
    fleet.model.replies.append(Answer(["<text>One", finish, " two</text>"]))
    async with fleet.user("drained").connect() as talk:
        id = await talk.say("hello")
        await until(talk, "delta")
        for actor in fleet["actor"]:
            actor.process.terminate()
        await asyncio.sleep(0.5)
        finish.set()
        assert (await talk.reply_to(id)).text == "One two"

    assert [await actor.process.wait() for actor in fleet["actor"]] == [0, 0]
    assert len(fleet.model.prompts) == asked + 1
    assert (await get(f"{fleet['gateway'][0].url}/readyz")).status_code == 503
    for actor in fleet["actor"]:
        await actor.start()
    await fleet.ready()
