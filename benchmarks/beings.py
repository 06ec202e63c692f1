"""What a being costs: one step of her genome, her stored state, and her idleness."""

import asyncio
import time
from datetime import timedelta

import numpy as np

from benchmarks.stand_in import cpu_seconds, instant, system
from openher_contracts.base import Being
from openher_contracts.bus.events import Turn, TurnRecalled
from openher_contracts.bus.prompt_context import PromptContext, PromptMessage
from openher_contracts.persona import GenomeSeed
from openher_contracts.vocabulary import Perception, Reading
from openher_genome import style
from openher_genome.birth import born
from openher_genome.genome import Genome, feel
from openher_genome.situations import FRIEND
from openher_runtime.clock import system_clock
from openher_runtime.schedule import Schedule
from openher_runtime.store import Change, Documents
from openher_runtime.store.sqlite import SqliteStore
from tests.support.life import ordinary_life

TURNS, IDLE_BEINGS, IDLE_SECONDS = 10_000, 100_000, 30


def live():
    """Long replies and unusually varied moments, so that her style memory is full."""
    rng, now, birth = np.random.default_rng(0), system_clock(), born(1, GenomeSeed())
    stored, steps, wholes, sizes = Genome.newborn(birth, now).model_dump_json(), [], [], []
    for number, (reading, gap) in enumerate(ordinary_life(rng, TURNS), 1):
        now += gap
        moment = Perception.of(rng.random(8) ** 2)
        event = TurnRecalled(
            being=Being(user="someone", persona="luna"),
            at=now,
            turn=Turn(number=number, attempt=number, opened_at=now, reply_to=("m",)),
            reading=Reading(perception=moment, appraisal=reading.appraisal),
            relationship=FRIEND,
            context=PromptContext(
                history=[
                    PromptMessage(role="being", text="word " * 40, monologue="hm " * 30, at=now)
                ]
            ),
        )
        started = time.perf_counter()
        genome = Genome.model_validate_json(stored)
        loaded = time.perf_counter()
        genome = feel(genome, event)
        genome.state(FRIEND)
        style.nearest(
            [], genome.crystals, style.point_of(moment), birth.temperament.engine_params, now
        )
        steps.append(time.perf_counter() - loaded)
        stored = genome.model_dump_json()
        wholes.append(time.perf_counter() - started)
        sizes.append(len(stored.encode()))
    return np.median(steps), np.median(wholes), max(sizes)


async def populate(data_dir):
    store, now = SqliteStore(data_dir / "state.db"), system_clock()
    genomes, schedule = Documents(store, "genome", Genome), Schedule(store, system_clock, "hunger")
    newborn = Change(Genome.newborn(born(1, GenomeSeed()), now))
    for number in range(IDLE_BEINGS):
        being = Being(user=f"user {number}", persona="luna")
        await genomes.update(being.key, lambda _: newborn)
        await schedule.set(being, now + timedelta(hours=8, seconds=number))
    await store.close()


async def measure(_):
    step, whole, size = live()
    yield (
        "A genome step",
        f"{step * 1000:.2f} ms; {whole * 1000:.2f} ms with reading and writing JSON",
    )
    yield f"Largest genome state in {TURNS:,} turns", f"{size / 1000:.1f} KB"
    async with system(instant) as (up, command, _):
        await populate(command.data_dir)
        before = cpu_seconds(up)
        await asyncio.sleep(IDLE_SECONDS)
        share = (cpu_seconds(up) - before) / IDLE_SECONDS
        yield f"CPU with {IDLE_BEINGS:,} idle beings", f"{share:.1%} of a core"
