"""One user says, edits, regenerates, deletes, forgets, corrects, imports and erases at once."""

import asyncio
import random
from contextlib import suppress
from datetime import timedelta

import pytest

from openher_runtime.bus import retention
from openher_runtime.tasks import running
from tests.support.everything import Everything, Parrot
from tests.support.fleet import SERVICES, running_fleet
from tests.support.system import eventually, on_disk


@pytest.fixture
def system_options(monkeypatch):
    monkeypatch.setattr(retention, "SWEEP_SECONDS", 0.1)
    return {"messages_per_minute": 100_000, "ai_notices": True}


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.chaos) for seed in range(3, 13))]
)
async def test_what_must_remain_does_and_the_rest_is_gone(own_system, model, seed):
    system, parrot, rng = own_system, Parrot(model, seed), random.Random(seed)
    everything = Everything(system.user(), seed)

    async def move_the_clock():
        system.clock.skip(timedelta(seconds=rng.choice([0, 0, 0, 16, 16, -30])))

    await everything.run(120, between=move_the_clock)
    parrot.flaky = False
    await system.skip(minutes=1)
    gone = await everything.check(model)

    await system.skip(minutes=1)
    with suppress(TimeoutError):  # the bus drops its files once it has been idle
        await eventually(lambda: not on_disk(system, *gone), 15)
    assert not {mark: found for mark in gone if (found := on_disk(system, mark))}


@pytest.mark.chaos
@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", [1, 2])
async def test_so_too_while_services_and_servers_are_killed(tmp_path, model, seed):
    parrot, rng = Parrot(model, seed), random.Random(seed)
    settings = {"OPENHER_PERCEPTION": "reflex", "OPENHER_MESSAGES_PER_MINUTE": "100000"}
    settings |= {"OPENHER_TURN_TIMEOUT": "20"}

    async def keep_killing():
        while True:
            await asyncio.sleep(rng.uniform(2, 6))
            name = rng.choice([*SERVICES, "memory", "memory", "nats", "redis"])
            if name in SERVICES:
                replica = rng.choice(fleet[name])
                await replica.kill()
                await asyncio.shield(replica.start())
                await replica.ready()
            else:
                getattr(fleet, name).kill()
                getattr(fleet, name).start()

    environment = model.environment() | settings
    async with running_fleet(tmp_path, environment, [*SERVICES, "memory"]) as fleet:
        everything = Everything(fleet.user("restless"), seed, with_kills=True)
        async with running(keep_killing()):
            await everything.run(600)
        for replica in fleet.replicas:
            if replica.process.returncode is not None:
                await replica.start()
        await fleet.ready()
        parrot.flaky = False
        await asyncio.sleep(12)  # a removal that was cut off is finished from its schedule
        await everything.check(model)
