"""turn.received → turn.perceived"""

import asyncio
from contextlib import suppress

import structlog

from openher_contracts.bus.events import TurnReceived, VerdictWanted
from openher_contracts.bus.queries import Background, Judgement, JudgeText, ReadBackground
from openher_critic.judges import Judges, is_worrying
from openher_critic.late_verdicts import LateVerdicts
from openher_critic.prompt import Verdict, cause_of
from openher_critic.publishing import publish_reading
from openher_language.dates import local_date
from openher_models.chat.chain import NoModel
from openher_runtime.bus import Bus
from openher_runtime.errors import Unavailable

_NO_VERDICT = Verdict(scores=None, crisis=False)
# Together these fit the time for which the gateway waits.
_BACKGROUND_SECONDS = 0.5
_SECOND_OPINION_SECONDS = 3.0

log = structlog.get_logger()


class CriticHandlers:
    def __init__(
        self,
        *,
        bus: Bus,
        judges: Judges,
        late_verdicts: LateVerdicts,
        timeout: float,
    ) -> None:
        """`timeout` is the seconds after which the reflex's guess is published as the reading."""
        self._bus = bus
        self._judges = judges
        self._late_verdicts = late_verdicts
        self._timeout = timeout

    async def on_received(self, event: TurnReceived) -> None:
        """Publish a reading of the message, with the notices that the gateway did not give."""
        verdict = _NO_VERDICT
        if self._judges:
            background = await self._background(event)
            if background.perceived:
                return
            verdict = await self._judge(event, background, is_accepted=True)
        await publish_reading(self._bus, event, verdict)

    async def on_wanted(self, event: VerdictWanted) -> None:
        await self.on_received(event)

    async def judge_text(self, query: JudgeText) -> Judgement:
        """Give the model's verdict on a message that is not accepted, or else the guess."""
        event = query.message
        verdict = _NO_VERDICT
        if self._judges:
            background = Background()
            with suppress(TimeoutError):
                async with asyncio.timeout(_BACKGROUND_SECONDS):
                    background = await self._background(event)
            verdict = await self._judge(event, background, is_accepted=False)
        guess = event.guess.cues if event.guess else frozenset()
        return Judgement(
            cues=verdict.cues_over(guess),
            language=verdict.language,
            by_model=verdict.scores is not None and verdict.overrules,
        )

    async def _background(self, event: TurnReceived) -> Background:
        try:
            return await self._bus.request(ReadBackground.of(event))
        except Unavailable as error:
            log.warning("perceiving without context", exc_info=error)
            return Background()

    async def _judge(
        self, event: TurnReceived, background: Background, *, is_accepted: bool
    ) -> Verdict:
        """The model's verdict, if it comes in time. If not, it is still pursued."""
        today = local_date(event.at, event.timezone)
        seconds = self._timeout if is_accepted else min(self._timeout, _SECOND_OPINION_SECONDS)
        insist = not is_accepted or is_worrying(event.guess)
        call = asyncio.create_task(self._judges.ask(event.text, background, today, insist=insist))
        try:
            await asyncio.wait([call], timeout=seconds)
        except asyncio.CancelledError:
            call.cancel()
            raise
        outcome = call.result() if call.done() else TimeoutError()
        if isinstance(outcome, Verdict):
            return outcome
        if isinstance(outcome, NoModel):
            return _NO_VERDICT
        log.warning("reflex used in place of the model", cause=cause_of(outcome))
        self._late_verdicts.follow(event, call, is_accepted=is_accepted)
        return _NO_VERDICT
