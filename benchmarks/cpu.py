"""What a turn costs under `openher up`: CPU, beside other checkouts if asked, and store trips."""

import inspect
import sys
from collections import Counter
from contextlib import AsyncExitStack

import numpy as np

from benchmarks.stand_in import cpu_seconds, instant, stand_in, system, until_quiet
from benchmarks.talk import crowd, talk
from openher_models.encoder import Encoder
from openher_runtime.store import Store
from tests.support.system import running_system

ROUNDS, USERS, TURNS = 5, 20, 10
POLLS = {"claim_due", "finish_purges"}  # made each second, with or without turns


async def cpu_a_turn(up, groups):
    """Each group of users takes its turns together. The notes that she then takes count too."""
    before = cpu_seconds(up)
    for tokens in groups:
        await crowd(up.url, tokens, TURNS)
    await until_quiet(up)
    return (cpu_seconds(up) - before) * 1000 / TURNS / sum(map(len, groups))


async def cpu(pythons):
    """The systems take turns, so that a change in the machine's speed falls on all alike."""
    async with AsyncExitStack() as stack:
        systems = {}
        for python in pythons:
            up, command, _ = await stack.enter_async_context(system(instant, python))
            tokens = [command.token(f"user {number}") for number in range(USERS)]
            await cpu_a_turn(up, [tokens])
            systems[python] = up, tokens
        for label, size in [("one at a time", 1), (f"{USERS} users at once", USERS)]:
            rounds = {python: [] for python in pythons}
            for _ in range(ROUNDS):
                for python, (up, tokens) in systems.items():
                    groups = [tokens[start : start + size] for start in range(0, USERS, size)]
                    rounds[python].append(await cpu_a_turn(up, groups))
            for python, costs in rounds.items():
                whose = "" if python == sys.executable else f", {python}"
                figure = f"{np.median(costs):.1f} ms ({min(costs):.1f} to {max(costs):.1f})"
                yield f"CPU a turn, {label}{whose}", figure


def count_calls(store):
    calls = Counter()

    def counted(name, method):
        def call(*arguments, **options):
            calls[name] += 1
            return method(*arguments, **options)

        return call

    for name, _ in inspect.getmembers(Store, inspect.iscoroutinefunction):
        if name not in POLLS:
            setattr(store, name, counted(name, getattr(store, name)))
    return calls


async def store_trips(turns=100):
    async with (
        stand_in(instant) as (folder, model),
        running_system(folder, model, Encoder(), messages_per_minute=1000) as running,
    ):
        token = running.user().token
        await talk(running.url, token, 40)
        calls = count_calls(running.runtime.store)
        await talk(running.url, token, turns, every=0.1)
        each = ", ".join(f"{name} {count / turns:.1f}" for name, count in calls.most_common())
        return f"{calls.total() / turns:.1f}: {each}"


async def measure(options):
    yield "Store trips a turn, with background work", await store_trips()
    async for row in cpu([sys.executable, *options.beside]):
        yield row
