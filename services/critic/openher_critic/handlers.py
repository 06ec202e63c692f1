"""turn.received → turn.perceived"""

import asyncio

import structlog

from openher_contracts.bus.events import TurnPerceived, TurnReceived
from openher_contracts.bus.queries import Background
from openher_contracts.vocabulary import Reading
from openher_critic.late_verdicts import LateVerdicts
from openher_critic.prompt import Verdict, ask_model, cause_of
from openher_critic.reflex import Reflex
from openher_critic.requests import give_helpline, read_background
from openher_critic.scores import reading
from openher_models.chat.types import ChatModel
from openher_runtime import metrics
from openher_runtime.bus import Bus
from openher_runtime.clock import time_of_day
from openher_runtime.errors import Unavailable

_NO_VERDICT = Verdict(scores=None, crisis=False)

log = structlog.get_logger()


class CriticHandlers:
    def __init__(
        self,
        *,
        bus: Bus,
        model: ChatModel | None,
        reflex: Reflex,
        late_verdicts: LateVerdicts,
        timeout: float,
    ) -> None:
        """`timeout` is the seconds for which a turn waits for the model."""
        self._bus = bus
        self._model = model
        self._reflex = reflex
        self._late_verdicts = late_verdicts
        self._timeout = timeout

    async def on_received(self, event: TurnReceived) -> None:
        """Publish a reading of the message, with a helpline if the gateway missed a crisis."""
        verdict = _NO_VERDICT
        if self._model:
            background = await self._background(event)
            if background.perceived:
                return
            verdict = await self._judge(self._model, event, background)
        result = await self._reading(event, verdict)
        notices = []
        if verdict.crisis and not _has_helpline(event):
            notices.append(await give_helpline(self._bus, event))
        perceived = TurnPerceived(
            being=event.being,
            at=event.at,
            id=event.id,
            epoch=event.epoch,
            reading=result,
            notices=notices,
        )
        await self._bus.publish(perceived)
        metrics.PERCEPTIONS.add(1, {"source": result.source})

    async def _background(self, event: TurnReceived) -> Background:
        try:
            return await read_background(self._bus, event)
        except Unavailable as error:
            log.warning("perceiving without context", exc_info=error)
            return Background()

    async def _judge(
        self, model: ChatModel, event: TurnReceived, background: Background
    ) -> Verdict:
        """The model's verdict, if it comes in time. If not, it is still pursued for a crisis."""
        call = asyncio.create_task(ask_model(model, event.text, background))
        try:
            await asyncio.wait([call], timeout=self._timeout)
        except asyncio.CancelledError:
            call.cancel()
            raise
        outcome = call.result() if call.done() else TimeoutError()
        if isinstance(outcome, Verdict):
            return outcome
        log.warning("reflex used in place of the model", cause=cause_of(outcome))
        if _has_helpline(event):
            call.cancel()
        else:
            self._late_verdicts.follow(model, event, call)
        return _NO_VERDICT

    async def _reading(self, event: TurnReceived, verdict: Verdict) -> Reading:
        """A reading from the model's scores, or else from the reflex's."""
        when = time_of_day(event.at, event.timezone)
        if verdict.scores:
            return reading(verdict.scores, time_of_day=when, source="model")
        scores = await asyncio.to_thread(self._reflex.scores, event.text)
        return reading(scores, time_of_day=when, source="reflex")


def _has_helpline(event: TurnReceived) -> bool:
    return any(notice.kind == "crisis" for notice in event.notices)
