"""Starts the proactive service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from openher_proactive.handlers import ProactiveHandlers
from openher_proactive.policy import Longing
from openher_runtime.bus import Router
from openher_runtime.schedule import Schedule
from openher_runtime.service import Runtime
from openher_runtime.store import Documents
from openher_runtime.tasks import running


@asynccontextmanager
async def serve(runtime: Runtime) -> AsyncIterator[None]:
    longings = Documents(runtime.store, "longing", Longing)
    schedule = Schedule(runtime.store, runtime.clock, "outreach")
    handlers = ProactiveHandlers(runtime.bus, runtime.clock, runtime.personas, longings, schedule)

    router = Router("proactive")
    router.on_event(handlers.on_stored)
    router.on_event(handlers.on_passed)
    router.on_event(handlers.on_tick)
    router.on_event(handlers.on_planned)
    router.on_event(handlers.on_profile_changed)
    router.on_request(handlers.forget)
    router.on_request(handlers.export)
    await runtime.bus.serve(router)

    async with running(schedule.run(handlers.on_due)):
        yield
