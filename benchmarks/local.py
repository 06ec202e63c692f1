"""The keyless model that this machine would get. The first run downloads it."""

import asyncio
import random
import time
from contextlib import suppress

import psutil

from benchmarks.past import give_history
from benchmarks.stand_in import instant, megabytes, system, until_quiet
from benchmarks.talk import duration, labelled_message, spread
from openher_cli.waiting import wait_for_model
from openher_client import Client, converse
from openher_runtime.tasks import running
from tests.support.system import until

PASTS = (0, 10_000)  # messages
ZONES = ("Europe/Lisbon", "Europe/Madrid")  # moving to the second changes the hour in her prompt
TURNS_A_ZONE = 25
PAUSE_SECONDS = 6  # from the end of her reply to the next message: a brisk reader and typist


async def measure(_):
    samples, waits = [], []
    async with (
        system(instant, DEFAULT_PROVIDER="local", DEFAULT_MODEL="") as (up, command, _),
        running(watch_memory(up, samples)),
    ):
        async with Client(up.url, command.token("me")) as client:
            await wait_for_model(client)
        for count in PASTS:
            await give_history(up.url, token := command.token(str(count)), count)
            await until_quiet(up)
            rng = random.Random(count)
            first, *before = await talk(up.url, token, ZONES[0], rng)
            after = await talk(up.url, token, ZONES[1], rng)
            later = before + after
            waits += [first, *later]
            yield (
                f"First words at {count:,} messages",
                f"{duration(first)}; then {spread(later)}, at worst {duration(max(later))}; "
                f"{duration(after[0])} as the hour changed",
            )
    yield f"All {len(waits)} turns", f"{spread(waits)}, at worst {duration(max(waits))}"
    yield "Memory", f"{max(samples) / 1000:.1f} GB at the peak"


async def talk(url, token, zone, rng):
    """Seconds from sending each message to the first words of its reply."""
    waits = []
    async with converse(url, token, "luna", timezone=zone) as talk:
        for _ in range(TURNS_A_ZONE):
            sent = time.perf_counter()
            id = await talk.say(labelled_message(rng))
            await until(talk, "delta", seconds=180)
            waits.append(time.perf_counter() - sent)
            await talk.reply_to(id)
            await asyncio.sleep(PAUSE_SECONDS)
    return waits


async def watch_memory(up, samples):
    while True:
        with suppress(psutil.NoSuchProcess):
            samples.append(megabytes(up))
        await asyncio.sleep(0.5)
