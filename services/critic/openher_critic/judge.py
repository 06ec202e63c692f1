"""The critic's model as the second line for crises, also when the turn has gone on without it."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import structlog

from openher_contracts.bus.commands import GiveHelpline
from openher_contracts.bus.events import NoticeRaised, TurnReceived
from openher_contracts.bus.queries import Background, FindReply, ReadBackground
from openher_contracts.notices import Notice
from openher_critic import prompt
from openher_critic.prompt import Verdict
from openher_language.detection import language_of
from openher_models.chat.types import ChatModel, ModelError, Truncated, complete
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock
from openher_runtime.errors import Declined, Unavailable

RETRY_PAUSES = (2.0, 20.0)
LATE_SECONDS = 120.0
LATE_PER_USER = 16
_MAY_PASS = ("model_busy", "model_unavailable", "model_timeout", "model_incomplete")

log = structlog.get_logger()


async def ask_model(model: ChatModel, text: str, background: Background) -> Verdict | Exception:
    """The model's verdict, or why there is none. A filter's flag for self-harm is a verdict."""
    try:
        return prompt.verdict_in(await complete(model, prompt.request(text, background)))
    except ModelError as error:
        return Verdict(None, crisis=True) if error.self_harm else error
    except Exception as error:  # unreadable
        return error


def cause_of(error: Exception) -> str:
    """For the log."""
    return error.code if isinstance(error, ModelError) else type(error).__name__


def has_helpline(event: TurnReceived) -> bool:
    return any(each.kind == "crisis" for each in event.notices)


async def helpline_for(bus: Bus, event: TurnReceived) -> Notice:
    language = language_of(event.text)
    return await bus.request(
        GiveHelpline(being=event.being, id=event.id, language=language, timezone=event.timezone)
    )


def pauses_after(error: Exception) -> Sequence[float]:
    """The waits before further tries. An unreadable answer gets one, and a refusal none."""
    if not isinstance(error, ModelError):
        return RETRY_PAUSES[:1]
    if error.code not in _MAY_PASS or isinstance(error, Truncated):
        return ()
    return [max(pause, error.retry_after or 0) for pause in RETRY_PAUSES]


class LateVerdicts:
    """Waits for late calls and tries failed ones again, only to give a crisis its helpline.

    This runs apart from the handler, whose place would otherwise be denied to new messages.
    """

    def __init__(self, bus: Bus, clock: Clock, limit: int) -> None:
        self._bus = bus
        self._clock = clock
        self._limit = limit
        self._tasks: set[asyncio.Task[None]] = set()
        self._by_user = Counter[str]()

    def follow(
        self, model: ChatModel, event: TurnReceived, call: asyncio.Task[Verdict | Exception]
    ) -> None:
        """Take over `call`, which is cancelled if there is no room for it."""
        user = event.being.user
        if len(self._tasks) >= self._limit or self._by_user[user] >= LATE_PER_USER:
            log.warning("no verdict on risk", cause="too many are late")
            call.cancel()
            return
        task = asyncio.create_task(self._follow(model, event, call))
        self._tasks.add(task)
        self._by_user[user] += 1
        task.add_done_callback(partial(self._finished, user, call))

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _finished(
        self, user: str, call: asyncio.Task[Verdict | Exception], task: asyncio.Task[None]
    ) -> None:
        call.cancel()
        self._tasks.remove(task)
        self._by_user -= Counter([user])

    async def _follow(
        self, model: ChatModel, event: TurnReceived, call: asyncio.Task[Verdict | Exception]
    ) -> None:
        try:
            async with asyncio.timeout(LATE_SECONDS):
                verdict = await self._retried(model, event, await call)
            if isinstance(verdict, Exception):
                log.warning("no verdict on risk", cause=cause_of(verdict))
            elif verdict.crisis:
                await self._raise_helpline(event)
        except Exception as error:  # nobody awaits this task
            log.warning("no verdict on risk", exc_info=error)

    async def _retried(
        self, model: ChatModel, event: TurnReceived, outcome: Verdict | Exception
    ) -> Verdict | Exception:
        """Further tries send the message alone: what came before may since have been deleted."""
        for pause in pauses_after(outcome) if isinstance(outcome, Exception) else ():
            await asyncio.sleep(pause)
            if await self._is_deleted(event) or not await self._is_known(event):
                break
            outcome = await ask_model(model, event.text, Background())
            if not isinstance(outcome, Exception) or not pauses_after(outcome):
                break
        return outcome

    async def _is_known(self, event: TurnReceived) -> bool:
        """False once they have started over."""
        query = ReadBackground(being=event.being, id=event.id, is_edit=bool(event.replaces))
        return (await self._bus.request(query)).perceived

    async def _is_deleted(self, event: TurnReceived) -> bool:
        try:
            with suppress(Unavailable):
                await self._bus.request(FindReply(being=event.being, id=event.id))
        except Declined:
            return True
        return False

    async def _raise_helpline(self, event: TurnReceived) -> None:
        raised = NoticeRaised(
            being=event.being,
            at=self._clock(),
            id=event.id,
            epoch=event.epoch,
            notices=[await helpline_for(self._bus, event)],
        )
        await self._bus.publish(raised)
