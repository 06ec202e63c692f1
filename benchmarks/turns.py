"""A turn under `openher up`, timed from outside through the WebSocket."""

import asyncio
import random
import sys
import time

import numpy as np

from benchmarks.past import give_history
from benchmarks.stand_in import (
    instant,
    megabytes,
    system,
    typical,
    until_quiet,
)
from benchmarks.talk import crowd, duration, spread, talk, timed
from openher_memory.derived.facts.extractor import PAUSE

USERS, HISTORY = 200, 100


async def under_load(users, history=0):
    async with system(typical) as (up, command, model):
        tokens = [command.token(f"user {number}") for number in range(users)]
        for token in tokens if history else ():
            await give_history(up.url, token, history + random.randint(-16, 16))
        await until_quiet(up)
        return with_restarts(await crowd(up.url, tokens, 8, every=5), model)


def with_restarts(waits, model):
    return f"{spread(waits)}; {len(model.prompts) / len(waits) - 1:.0%} started again"


async def one_call_at_a_time(python):
    async with system(typical, python) as (up, command, model):
        model.slots = asyncio.Lock()
        return with_restarts(await talk(up.url, command.token("one"), 30), model)


async def calls_a_turn(up, model, tokens):
    """The dearest pace: a pause after every five turns, long enough for her to take notes."""
    model.requests.clear()
    for _ in range(4):
        await crowd(up.url, tokens, 5)
        await asyncio.sleep(PAUSE.seconds + 3)
    return f"{len(model.requests) / len(tokens) / 20:.2f}"


async def measure(options):
    for label, settings in [
        ("typical model", {}),
        ("`OPENHER_PERCEPTION=reflex`", {"OPENHER_PERCEPTION": "reflex"}),
    ]:
        async with system(typical, **settings) as (up, command, model):
            tokens = [command.token(f"user {number}") for number in range(5)]
            waits = await crowd(up.url, tokens, 20, every=2.5)
            yield f"First words, {label}", with_restarts(waits, model)
    for python in [sys.executable, *options.beside]:
        whose = "" if python == sys.executable else f", {python}"
        yield f"First words, one call at a time{whose}", await one_call_at_a_time(python)
    for users in (USERS // 2, USERS):
        yield f"First words, {users} new users each writing every 5 s", await under_load(users)
    label = f"The same with about {HISTORY} messages of history each"
    yield label, await under_load(USERS, HISTORY)

    async with system(instant) as (up, command, model):
        tokens = [command.token(f"user {number}") for number in range(1000)]
        yield "Model calls a turn, with background work", await calls_a_turn(up, model, tokens[:20])
        for group in [[each] for each in tokens[:20]] * 3 + [tokens[:20], tokens[20:40]] * 3:
            await crowd(up.url, group, 10)
        await until_quiet(up)
        yield "Memory after those 2,200 turns", f"{(before := megabytes(up)):.0f} MB"
        for start in range(0, len(tokens), 20):
            await crowd(up.url, tokens[start : start + 20], 2)
        yield "Memory for each of 1,000 users", f"{(megabytes(up) - before) / 1000:.2f} MB"

        up.terminate()
        await up.wait()
        started = time.perf_counter()
        async with command.up():
            yield "Start to ready", duration(time.perf_counter() - started)
        helps = [await timed(command.run("--help")) for _ in range(9)]
        yield "`openher --help`", duration(np.median(helps))
