"""FastStream middleware: what happens around a handler. `subscribers.py` puts them in order.

FastStream makes a middleware anew for each message, and acknowledges an event once all return.
"""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from copy import copy
from functools import partial
from typing import Any

import nats.errors
import structlog
from cachetools import TTLCache
from faststream import BaseMiddleware, ContextRepo, PublishCommand, StreamMessage
from faststream.exceptions import AckMessage, NackMessage
from nats.aio.client import Client
from nats.aio.msg import Msg
from pydantic import ValidationError

from openher_runtime.bus import dead_letters, heartbeat, topology
from openher_runtime.bus.chunking import receive_chunks, send_in_chunks
from openher_runtime.bus.replies import CallNext
from openher_runtime.bus.streams import Streams
from openher_runtime.errors import Unavailable, UnreadableState
from openher_runtime.tasks import KeyedLocks
from openher_runtime.tracing import span

RETRY_DELAYS = (0.2, 1.0, 2.0, 3.0, 3.0, 3.0)
OUTAGE_TRIES = 1200  # an hour: the event is not at fault, and would be lost for no reason

Incoming = StreamMessage[Msg]

log = structlog.get_logger()


class TraceEvent(BaseMiddleware[Any, Any]):
    """Handle an event in a span of its sender's trace, and name it in each log line.

    FastStream's own tracing would record an error's text, and label metrics with a being's key.
    """

    def __init__(self, msg: Any, /, *, context: ContextRepo, service: str, kind: str) -> None:
        super().__init__(msg, context=context)
        self._service = service
        self._kind = kind

    async def consume_scope(self, call_next: CallNext, msg: Incoming) -> Any:
        with (
            structlog.contextvars.bound_contextvars(service=self._service, event_kind=self._kind),
            span(f"{self._service} {self._kind}", msg.headers),
        ):
            return await call_next(msg)


class RenewAck(BaseMiddleware[Any, Any]):
    """Tell NATS that an event is still being handled, so that no other replica is given it."""

    async def consume_scope(self, call_next: CallNext, msg: Incoming) -> Any:
        with heartbeat.beating(self.msg.in_progress, every=topology.ACK_WAIT / 4):
            return await call_next(msg)


class Retry(BaseMiddleware[Any, Any]):
    """Have a failed event delivered again after a delay, and in the end make it a dead letter."""

    def __init__(
        self,
        msg: Any,
        /,
        *,
        context: ContextRepo,
        streams: Streams,
        service: str,
        give_up: Callable[[Any], Awaitable[None]] | None,
    ) -> None:
        super().__init__(msg, context=context)
        self._streams = streams
        self._service = service
        self._give_up = give_up

    async def consume_scope(self, call_next: CallNext, msg: Incoming) -> Any:
        try:
            event = await msg.decode()
        except ValidationError as error:  # no retry would read it
            raise await self._dead_letter(None, error) from error
        try:
            return await call_next(msg)
        except Exception as error:
            tries = self.msg.metadata.num_delivered
            if (delay := retry_delay(error, tries)) is None:
                raise await self._dead_letter(event, error) from error
            log.warning("handler failed", tries=tries, exc_info=error)
            raise NackMessage(delay=delay) from error

    async def _dead_letter(self, event: object, error: Exception) -> AckMessage | NackMessage:
        """Give the event up, and return how to settle it: it must stay if that failed too."""
        try:
            if event and self._give_up:
                await self._give_up(event)
            log.error("dead letter", exc_info=error)
            await dead_letters.add(self._streams, self._service, self.msg, error)
        except Exception as failure:
            log.warning("delivery interrupted", subject=self.msg.subject, exc_info=failure)
            return NackMessage(delay=topology.ACK_WAIT)
        return AckMessage()


def retry_delay(error: Exception, tries: int) -> float | None:
    """Return the seconds until an event's next try, or None if it has had its last."""
    is_outage = isinstance(error, Unavailable) and not isinstance(error, UnreadableState)
    if tries > (OUTAGE_TRIES if is_outage else len(RETRY_DELAYS)):
        return None
    return RETRY_DELAYS[min(tries, len(RETRY_DELAYS)) - 1]


class Progress:
    """What one ordered subscriber is handling, and how far it has come, for each being."""

    def __init__(self) -> None:
        self.locks = KeyedLocks()
        self.handled: TTLCache[str, int] = TTLCache(10_000, ttl=60)  # saves looking twice


class KeepOrder(BaseMiddleware[Any, Any]):
    """Before an event, handle the same being's earlier ones that are still in the stream.

    Another replica may have taken one and died. Handlers are idempotent, so a repeat is harmless.
    """

    def __init__(
        self, msg: Any, /, *, context: ContextRepo, streams: Streams, progress: Progress
    ) -> None:
        super().__init__(msg, context=context)
        self._streams = streams
        self._progress = progress

    async def consume_scope(self, call_next: CallNext, msg: Incoming) -> Any:
        subject = self.msg.subject
        handled = self._progress.handled
        async with self._progress.locks[subject]:
            for earlier in await self._earlier(msg, after=handled.get(subject, 0)):
                await call_next(earlier)
            await call_next(msg)
            handled[subject] = max(self.msg.metadata.sequence.stream, handled.get(subject, 0))

    async def _earlier(self, message: Incoming, *, after: int) -> list[Incoming]:
        place = self.msg.metadata
        found = []
        try:
            async for stored in self._streams.read(place.stream, self.msg.subject, after):
                if (stored.seq or 0) >= place.sequence.stream:
                    break
                earlier = copy(message)
                earlier.body = stored.data or b""
                with suppress(ValidationError):  # its own delivery makes it a dead letter
                    await earlier.decode()
                    found.append(earlier)
        except (nats.errors.Error, TimeoutError):
            raise Unavailable("the bus did not answer") from None
        return found


class TraceRequest(BaseMiddleware[Any, Any]):
    """Answer a request in a span of its sender's trace, if the sender has one."""

    async def consume_scope(self, call_next: CallNext, msg: Incoming) -> Any:
        name = self.msg.subject.replace(".", " ", 1)
        with span(name, msg.headers) if "traceparent" in msg.headers else nullcontext():
            return await call_next(msg)


class SendHeartbeats(BaseMiddleware[Any, Any]):
    """Show the sender of a long request that this replica is alive, if it asked for that."""

    async def consume_scope(self, call_next: CallNext, msg: Incoming) -> Any:
        if (inbox := msg.headers.get(heartbeat.HEADER)) is None:
            return await call_next(msg)
        beat = partial(_client(self.context).publish, inbox)
        with heartbeat.beating(beat, every=heartbeat.BEAT_SECONDS):
            return await call_next(msg)


class Chunk(BaseMiddleware[Any, Any]):
    """Let a request and its reply be larger than one NATS message."""

    async def consume_scope(self, call_next: CallNext, msg: Incoming) -> Any:
        msg.body = await receive_chunks(_client(self.context), msg.body, msg.headers)
        return await call_next(msg)

    async def publish_scope(self, call_next: CallNext, cmd: PublishCommand) -> Any:
        async with send_in_chunks(_client(self.context), cmd.body or b"") as (body, headers):
            cmd.body = body
            cmd.add_headers(headers)
            return await call_next(cmd)


def _client(context: ContextRepo) -> Client:
    client: Client = context.get("broker").connection
    return client
