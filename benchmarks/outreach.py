"""Many beings who all miss their users at the same moment, and one user who is talking."""

import asyncio
import time
from datetime import timedelta

from benchmarks.stand_in import UNLIMITED, stand_in, typical
from benchmarks.talk import duration, spread, talk
from openher_contracts.base import Being
from openher_runtime.clock import SimulatedClock, system_clock
from openher_runtime.schedule import Schedule
from openher_runtime.store.sqlite import SqliteStore
from tests.support.commands import Command
from tests.support.system import running_system


async def populate(data_dir, model, count):
    """Copies of one being, whose user last wrote eight days ago."""
    then = SimulatedClock(system_clock() - timedelta(days=8))
    async with running_system(data_dir.with_name("first"), model, None, clock=then) as system:
        user = system.user()
        await user.call("PATCH", "/v1/me", json={"outreach": True, "quiet_hours": None})
        await user.say("I played a cello recital at the town hall")
        await system.skip()
        original = await system.runtime.store.snapshot(
            [key async for key in system.runtime.store.listing()]
        )
    store = SqliteStore(data_dir / "state.db")
    for number in range(count):
        being = Being(user=f"user {number}", persona="luna")
        for key, data, rows in original:
            key = key.replace(user.being.key, being.key).replace(user.being.user, being.user)
            await store.commit(key, 0, data, rows)
        await Schedule(store, system_clock, "hunger").set(being, system_clock())
    await store.close()


async def measure(_):
    for count in (1000, 10_000):
        async with stand_in(typical) as (folder, model):
            command = Command(folder, model.environment() | UNLIMITED)
            await populate(command.data_dir, model, count)
            model.requests.clear()
            async with command.up() as up:
                started, waits = time.perf_counter(), []
                while len(model.prompts) < count + len(waits):
                    waits += await talk(up.url, command.token("awake"), 1)
                    await asyncio.sleep(3)
                yield f"{count:,} beings write first", duration(time.perf_counter() - started)
                yield "A user's first words meanwhile", spread(waits)
