"""Starts the critic service."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from openher_critic.handlers import CriticHandlers
from openher_critic.judges import Judges
from openher_critic.late_verdicts import LateVerdicts
from openher_models.chat.chain import ModelChain
from openher_runtime.bus import Router
from openher_runtime.service import Runtime


@asynccontextmanager
async def serve(runtime: Runtime, models: ModelChain) -> AsyncIterator[None]:
    """With no model, the reflex's guess is the reading of every message."""
    at_once = runtime.settings.model_concurrency
    timeout = runtime.settings.perception_timeout
    judges = Judges(models, timeout=timeout)
    async with aclosing(LateVerdicts(runtime.bus, judges, limit=at_once)) as late_verdicts:
        handlers = CriticHandlers(
            bus=runtime.bus,
            judges=judges,
            late_verdicts=late_verdicts,
            timeout=timeout,
        )
        router = Router("critic")
        router.on_event(handlers.on_received, at_once=at_once)
        router.on_event(handlers.on_wanted, at_once=at_once)
        router.on_request(handlers.judge_text)
        await runtime.bus.serve(router)
        yield
