"""Keeps one being's events in order while handlers run concurrently, on any replica."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import nats.errors
from cachetools import TTLCache
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from pydantic import ValidationError

from openher_contracts.bus.events import Event
from openher_runtime.bus.topology import stored, stream_of
from openher_runtime.errors import Unavailable
from openher_runtime.tasks import KeyedLocks

E = TypeVar("E", bound=Event)


class Sequencer:
    """An event is swept only once it is handled, so any still in the stream may have been
    overtaken. Handlers are idempotent, so it is safe to run them on all of these first.
    """

    def __init__(self, jetstream: JetStreamContext) -> None:
        self._jetstream = jetstream
        self._locks = KeyedLocks()
        self._handled: TTLCache[str, int] = TTLCache(10_000, ttl=60)  # saves looking twice

    @asynccontextmanager
    async def earlier(self, message: Msg, kind: type[E]) -> AsyncIterator[list[E]]:
        subject, own = message.subject, message.metadata.sequence.stream
        async with self._locks[subject]:
            handled, events = self._handled.get(subject, 0), []
            try:
                async for found in stored(self._jetstream, stream_of(kind), subject, handled):
                    if (found.seq or own) >= own:
                        break
                    with suppress(ValidationError):  # its own delivery buries it
                        events.append(kind.model_validate_json(found.data or b""))
            except (nats.errors.Error, TimeoutError):
                raise Unavailable("the bus did not answer") from None
            yield events
            self._handled[subject] = max(own, self._handled.get(subject, 0))
