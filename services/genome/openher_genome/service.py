"""Starts the genome service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from openher_contracts.bus.events import DriveTick
from openher_genome.genome import Genome
from openher_genome.handlers import GenomeHandlers
from openher_runtime.bus import Router
from openher_runtime.schedule import Schedule
from openher_runtime.service import Runtime
from openher_runtime.store import Documents
from openher_runtime.tasks import running
from openher_runtime.turns import fail_turn


@asynccontextmanager
async def serve(runtime: Runtime) -> AsyncIterator[None]:
    genomes = Documents(runtime.store, "genome", Genome)
    hunger = Schedule(runtime.store, runtime.clock, "hunger")
    handlers = GenomeHandlers(runtime.bus, runtime.clock, runtime.personas, genomes, hunger)

    router = Router("genome")
    router.on_event(handlers.on_recalled, give_up=partial(fail_turn, runtime.bus, runtime.clock))
    router.on_event(handlers.on_stored)
    router.on_request(handlers.reconsider)
    router.on_request(handlers.read_state)
    router.on_request(handlers.forget)
    router.on_request(handlers.export)
    await runtime.bus.serve(router)

    # While no service would hear a tick, those who miss the user stay due.
    is_heard = any(DriveTick.kind in service.hears for service in runtime.settings.services)
    work = [hunger.run(handlers.on_hunger_due)] if is_heard else []
    async with running(*work):
        yield
