"""turn.received → turn.perceived"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

import structlog

from openher_contracts.bus.events import TurnPerceived, TurnReceived
from openher_contracts.bus.queries import Background, ReadBackground
from openher_critic.judge import LateVerdicts, ask_model, cause_of, has_helpline, helpline_for
from openher_critic.prompt import Verdict
from openher_critic.reflex import Reflex
from openher_critic.scores import reading
from openher_models.chat.types import ChatModel
from openher_models.embeddings import LocalEmbedder
from openher_runtime import metrics
from openher_runtime.bus import Router
from openher_runtime.clock import time_of_day
from openher_runtime.errors import Unavailable
from openher_runtime.service import Runtime

_NO_VERDICT = Verdict(None, crisis=False)

log = structlog.get_logger()


class Critic:
    def __init__(
        self, runtime: Runtime, model: ChatModel | None, reflex: Reflex, late: LateVerdicts
    ) -> None:
        self._runtime = runtime
        self._model = model
        self._reflex = reflex
        self._late = late

    async def on_received(self, event: TurnReceived) -> None:
        verdict = _NO_VERDICT
        if self._model:
            background = await self._background(event)
            if background.perceived:
                return
            verdict = await self._judge(self._model, event, background)
        result = reading(
            verdict.scores or await asyncio.to_thread(self._reflex.scores, event.text),
            time_of_day=time_of_day(event.at, event.timezone),
            source="model" if verdict.scores else "reflex",
        )
        missed = verdict.crisis and not has_helpline(event)
        perceived = TurnPerceived(
            being=event.being,
            at=event.at,
            id=event.id,
            epoch=event.epoch,
            reading=result,
            notices=[await helpline_for(self._runtime.bus, event)] if missed else (),
        )
        await self._runtime.bus.publish(perceived)
        metrics.PERCEPTIONS.add(1, {"source": result.source})

    async def _background(self, event: TurnReceived) -> Background:
        try:
            return await self._runtime.bus.request(
                ReadBackground(being=event.being, id=event.id, is_edit=bool(event.replaces))
            )
        except Unavailable as error:
            log.warning("perceiving without context", exc_info=error)
            return Background()

    async def _judge(
        self, model: ChatModel, event: TurnReceived, background: Background
    ) -> Verdict:
        """The model's verdict, if it comes in time. If not, it is still pursued for a crisis."""
        call = asyncio.create_task(ask_model(model, event.text, background))
        try:
            await asyncio.wait([call], timeout=self._runtime.settings.perception_timeout)
        except asyncio.CancelledError:
            call.cancel()
            raise
        outcome = call.result() if call.done() else TimeoutError()
        if not isinstance(outcome, Exception):
            return outcome
        log.warning("reflex used in place of the model", cause=cause_of(outcome))
        if has_helpline(event):
            call.cancel()
        else:
            self._late.follow(model, event, call)
        return _NO_VERDICT


@asynccontextmanager
async def serve(
    runtime: Runtime, model: ChatModel | None, embedder: LocalEmbedder | None
) -> AsyncIterator[None]:
    """With no `model`, the reflex perceives every message."""
    at_once = runtime.settings.model_concurrency
    async with aclosing(LateVerdicts(runtime.bus, runtime.clock, at_once)) as late:
        critic = Critic(runtime, model, Reflex(embedder), late)
        router = Router("critic")
        router.on_event(critic.on_received, at_once=at_once)
        await runtime.bus.serve(router)
        yield
