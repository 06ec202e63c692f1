"""What happens around every event handler: parsing, tracing, retries and dead letters."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import structlog
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from pydantic import ValidationError

from openher_contracts.bus.events import Event
from openher_runtime.bus import dead_letters
from openher_runtime.bus.ordering import Sequencer
from openher_runtime.errors import Unavailable, UnreadableState
from openher_runtime.tracing import span

E = TypeVar("E", bound=Event)
Handler = Callable[[E], Awaitable[None]]

RETRY_DELAYS = (0.2, 1.0, 2.0, 3.0, 3.0, 3.0)
OUTAGE_TRIES = 1200  # an hour: the event is not at fault, and would be lost for no reason

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Delivery(Generic[E]):
    service: str
    event: type[E]
    handle: Handler[E]
    give_up: Handler[E] | None
    jetstream: JetStreamContext
    sequencer: Sequencer | None

    async def __call__(self, message: Msg) -> None:
        with (
            structlog.contextvars.bound_contextvars(
                service=self.service, event_kind=self.event.kind
            ),
            span(f"{self.service} {self.event.kind}", message.headers),
        ):
            try:
                event = self.event.model_validate_json(message.data)
            except ValidationError as error:
                return await self._bury(message, error)
            try:
                await self._run(message, event)
            except Exception as error:
                return await self._retry(message, event, error)
            await message.ack()

    async def _run(self, message: Msg, event: E) -> None:
        if self.sequencer is None:
            return await self.handle(event)
        async with self.sequencer.earlier(message, self.event) as earlier:
            for each in (*earlier, event):
                await self.handle(each)

    async def _retry(self, message: Msg, event: E, error: Exception) -> None:
        tries = message.metadata.num_delivered
        outage = isinstance(error, Unavailable) and not isinstance(error, UnreadableState)
        if tries <= (OUTAGE_TRIES if outage else len(RETRY_DELAYS)):
            log.warning("handler failed", tries=tries, exc_info=error)
            return await message.nak(delay=RETRY_DELAYS[min(tries, len(RETRY_DELAYS)) - 1])
        if self.give_up:
            await self.give_up(event)
        await self._bury(message, error)

    async def _bury(self, message: Msg, error: Exception) -> None:
        log.error("dead letter", exc_info=error)
        await dead_letters.dead_letter(self.jetstream, self.service, message, error)
        await message.ack()
