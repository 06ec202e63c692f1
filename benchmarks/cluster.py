"""The services in processes of their own, on NATS and Redis."""

import asyncio
from contextlib import AsyncExitStack

import redis

from benchmarks.past import give_history
from benchmarks.stand_in import cpu_seconds, fleet, instant, megabytes, typical
from benchmarks.talk import crowd, duration, spread, talk, timed
from openher_host.up import allow_many_files

SOCKETS, SLOTS = 10_000, 4


def tokens_of(running, count):
    return [running.user(f"user {number}").token for number in range(count)]


def processes(running):
    servers = {"NATS": running.nats, "Redis": running.redis}
    return {each.name: each.process for each in running.replicas} | {
        name: server.process for name, server in servers.items()
    }


async def costs():
    async with fleet(typical) as (running, model):
        url, tokens = running["gateway"][0].url, tokens_of(running, 60)
        yield "First words, typical model", spread(await talk(url, running.user("one").token, 12))
        with redis.Redis.from_url(running.command.environment["REDIS_URL"]) as store:
            sizes = [store.info()["used_memory"]]
            for turns in (1, 20):
                before = {name: cpu_seconds(each) for name, each in processes(running).items()}
                waits = await crowd(url, tokens, turns, every=5)
                sizes.append(store.info()["used_memory"])
        yield "First words, 60 users each writing every 5 s", spread(waits)
        spent = {name: cpu_seconds(p) - before[name] for name, p in processes(running).items()}
        each = ", ".join(f"{name} {s * 1000 / len(waits):.1f}" for name, s in spent.items())
        yield "CPU a turn at that load", f"{duration(sum(spent.values()) / len(waits))}: {each}"
        each = ", ".join(f"{name} {megabytes(p):.0f}" for name, p in processes(running).items())
        yield "Memory in MB", each
        yield "Redis for each turn", f"{(sizes[2] - sizes[1]) / len(waits) / 1000:.1f} KB"
        model.usual = model.usual_lesson = instant
        for count in (0, 1000, 10_000):
            await give_history(url, token := running.user(f"talker {count}").token, count)
            await asyncio.sleep(5)
            yield (
                f"First words at {count:,} messages, instant model",
                spread(await talk(url, token, 40)),
            )


async def idle_sockets():
    allow_many_files()
    async with fleet(instant) as (running, _), AsyncExitStack() as sockets:
        await running.user("first").say("hello")
        before = megabytes(gateway := running["gateway"][0].process)
        for start in range(0, SOCKETS, 100):
            users = (running.user(f"user {number}") for number in range(start, start + 100))
            await asyncio.gather(*(sockets.enter_async_context(u.connect()) for u in users))
        cpu = cpu_seconds(gateway)
        await asyncio.sleep(40)
        size, share = (
            (megabytes(gateway) - before) * 1000 / SOCKETS,
            (cpu_seconds(gateway) - cpu) / 40,
        )
        yield f"{SOCKETS:,} idle sockets", f"{size:.0f} KB each, {share:.1%} of a core"


async def two_actors():
    settings = {"OPENHER_PERCEPTION": "reflex", "OPENHER_MODEL_CONCURRENCY": str(SLOTS)}
    async with fleet(typical, **settings) as (running, _):
        url, tokens = running["gateway"][0].url, tokens_of(running, 6 * SLOTS)
        await crowd(url, tokens, 1)
        one = len(tokens) * 5 / await timed(crowd(url, tokens, 5))
        await running.add("actor")
        await running.ready()
        two = len(tokens) * 10 / await timed(crowd(url, tokens, 10))
        figure = f"{one:.1f} and {two:.1f} turns a second: {two / one:.2f} times"
        yield f"One actor and two, with {SLOTS} model calls at once each", figure


async def measure(_):
    for part in (costs, idle_sockets, two_actors):
        async for row in part():
            yield row
