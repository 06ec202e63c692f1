"""What the benchmarks' users say, and how they are timed."""

import asyncio
import json
import random
import time
from pathlib import Path

import numpy as np

from openher_client import converse
from tests.support.system import until
from training.examples import tabled

OWN_TALK = Path(__file__).with_name("companion_talk.json")
SENTENCES = [each["text"] for each in json.loads(OWN_TALK.read_text())["messages"]]
# Lines that the reflex was not fitted to. Half of those drawn are warm, sad or hostile.
LABELLED = {line.text: line for line in tabled("reflex", "held-out-")}
WEIGHTS = [3 if line.label == "neutral" else 1 for line in LABELLED.values()]


def labelled_message(rng):
    """Its number keeps any cache from flattering us."""
    return f"{rng.choices(list(LABELLED), WEIGHTS)[0]} ({rng.randrange(10**3, 10**4)})"


async def talk(url, token, turns, every=0):
    """Seconds from sending each message to the first words of its reply."""
    rng, waits = random.Random(), []
    async with converse(url, token, "luna", timezone="Europe/Lisbon") as talk:
        await asyncio.sleep(rng.uniform(0, every))
        for _ in range(turns):
            sent = time.perf_counter()
            id = await talk.say(labelled_message(rng))
            await until(talk, "delta", seconds=180)
            waits.append(time.perf_counter() - sent)
            await talk.reply_to(id)
            await asyncio.sleep(sent + every - time.perf_counter())
    return waits


async def crowd(url, tokens, turns, every=0):
    return np.concatenate(await asyncio.gather(*(talk(url, each, turns, every) for each in tokens)))


async def timed(work):
    started = time.perf_counter()
    await work
    return time.perf_counter() - started


def duration(seconds):
    return f"{seconds * 1000:.0f} ms" if seconds < 0.5 else f"{seconds:.{1 + (seconds < 5)}f} s"


def spread(waits):
    return f"p50 {duration(np.median(waits))}, p95 {duration(np.percentile(waits, 95))}"
