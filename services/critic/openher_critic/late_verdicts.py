"""Gets the model's verdict even after the turn has gone on without it."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import structlog

from openher_contracts.bus.events import TurnReceived
from openher_contracts.bus.queries import Background, FindReply, ReadBackground
from openher_critic.judges import Judges, Outcome
from openher_critic.prompt import cause_of
from openher_critic.publishing import publish_helpline, publish_reading
from openher_language.dates import local_date
from openher_models.chat.types import ModelError, Truncated
from openher_runtime.bus import Bus
from openher_runtime.errors import Declined, Unavailable

RETRY_PAUSES = (2.0, 20.0)
LATE_SECONDS = 120.0
LATE_PER_USER = 16
_PASSING_FAULTS = ("model_busy", "model_unavailable", "model_timeout", "model_incomplete")

log = structlog.get_logger()


class LateVerdicts:
    """Waits for late calls and tries failed ones again, above all for a crisis's helpline.

    This runs apart from the handler, so as not to take up a place that new messages need.
    """

    def __init__(self, bus: Bus, judges: Judges, *, limit: int) -> None:
        self._bus = bus
        self._judges = judges
        self._limit = limit
        self._tasks: set[asyncio.Task[None]] = set()
        self._by_user = Counter[str]()

    def follow(
        self, event: TurnReceived, call: asyncio.Task[Outcome], *, is_accepted: bool
    ) -> None:
        """Take over `call`, which is cancelled if there is no room for it.

        A refused message gets only a helpline, and no further try: nothing says if it was erased.
        """
        user = event.being.user
        if len(self._tasks) >= self._limit or self._by_user[user] >= LATE_PER_USER:
            log.warning("no verdict on risk", cause="too many are late")
            call.cancel()
            return
        task = asyncio.create_task(self._follow(event, call, is_accepted=is_accepted))
        self._tasks.add(task)
        self._by_user[user] += 1
        task.add_done_callback(partial(self._finished, user, call))

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _finished(self, user: str, call: asyncio.Task[Outcome], task: asyncio.Task[None]) -> None:
        call.cancel()
        self._tasks.remove(task)
        self._by_user -= Counter([user])

    async def _follow(
        self, event: TurnReceived, call: asyncio.Task[Outcome], *, is_accepted: bool
    ) -> None:
        try:
            async with asyncio.timeout(LATE_SECONDS):
                verdict = await call
                if is_accepted:
                    verdict = await self._retried(event, verdict)
            if isinstance(verdict, Exception):
                log.warning("no verdict on risk", cause=cause_of(verdict))
            elif is_accepted:
                await publish_reading(self._bus, event, verdict)
            elif verdict.crisis:
                await publish_helpline(self._bus, event, verdict.language)
        except Exception as error:  # nobody awaits this task
            log.warning("no verdict on risk", exc_info=error)

    async def _retried(self, event: TurnReceived, outcome: Outcome) -> Outcome:
        """Try a failed call again, with the message alone: what came before may be deleted."""
        for pause in _pauses_after(outcome):
            await asyncio.sleep(pause)
            if await self._is_removed(event):
                break
            today = local_date(event.at, event.timezone)
            outcome = await self._judges.ask(event.text, Background(), today, insist=True)
            if not _pauses_after(outcome):
                break
        return outcome

    async def _is_removed(self, event: TurnReceived) -> bool:
        """Whether the message has since been deleted, or the user has started over."""
        try:
            with suppress(Unavailable):
                found = await self._bus.request(FindReply(being=event.being, id=event.id))
                if found.awaits_verdict:  # memory is behind
                    return False
        except Declined:
            return True
        return not (await self._bus.request(ReadBackground.of(event))).perceived


def _pauses_after(outcome: Outcome) -> Sequence[float]:
    """The waits before further tries. An unreadable answer gets one, and a refusal none."""
    if not isinstance(outcome, Exception):
        return ()
    if not isinstance(outcome, ModelError):
        return RETRY_PAUSES[:1]
    if outcome.code not in _PASSING_FAULTS or isinstance(outcome, Truncated):
        return ()
    return [max(pause, outcome.retry_after or 0) for pause in RETRY_PAUSES]
