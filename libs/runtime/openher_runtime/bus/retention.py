"""Watches the queues, and deletes handled events so that message text does not linger on the bus.

Interest retention would delete them for us, but on NATS 2.9 it loses unhandled events at a restart.
A purge by subject is no safer there: it makes other subjects' consumers skip their events.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import structlog
from nats.js.api import ConsumerInfo, StreamState
from nats.js.errors import NotFoundError
from pydantic import ValidationError

from openher_contracts.base import Being
from openher_contracts.bus.events import EVENTS, Event
from openher_runtime import metrics
from openher_runtime.bus import topology
from openher_runtime.bus.streams import Streams
from openher_runtime.bus.topology import DEAD, EVENT_STREAMS, TURNS, Consumer
from openher_runtime.settings import Settings

SWEEP_SECONDS = 1.0

log = structlog.get_logger()


class Queue(NamedTuple):
    """Where a consumer stands."""

    consumer: Consumer
    waiting: int
    running: int
    done: int | None  # how far in the stream it has handled all, unless it has nothing left to do
    declared: bool = True


def _queue(consumer: Consumer, info: ConsumerInfo | None) -> Queue:
    if info is None:
        return Queue(consumer, 0, 0, done=0, declared=False)
    waiting = info.num_pending or 0
    running = info.num_ack_pending or 0
    done = info.ack_floor.stream_seq if info.ack_floor else 0
    return Queue(consumer, waiting, running, done if waiting or running else None)


class Retention:
    """No event is kept for a service that is switched off, even if it still has a consumer."""

    def __init__(self, streams: Streams, settings: Settings) -> None:
        self._streams = streams
        self._jetstream = streams.jetstream
        self._settings = settings
        self._last_seen = dict.fromkeys(EVENT_STREAMS, 0)
        self._half_full = dict.fromkeys(EVENT_STREAMS, False)
        self._queues: dict[str, list[Queue]] = {stream: [] for stream in EVENT_STREAMS}

    def is_behind(self, by: int) -> bool:
        """Whether more than `by` steps of turns were waiting at the last sweep.

        A stream that is half full counts too: the turns under way need the rest to finish.
        """
        waiting = sum(each.waiting for each in self._queues[TURNS])
        return waiting > by or any(self._half_full.values())

    async def queues(self, stream: str) -> list[Queue]:
        """Ask the server where each of a stream's consumers stands."""
        found = {info.name: info for info in await self._jetstream.consumers_info(stream)}
        consumers = topology.consumers_of(self._settings.services)
        return [_queue(each, found.get(each.name)) for each in consumers if each.stream == stream]

    async def run(self) -> None:
        """Sweep for ever."""
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            try:
                if not await self._sweep_all():  # a server has come back without its disk
                    await topology.declare(self._jetstream, self._settings)
            except Exception as error:
                log.info("sweep skipped", exc_info=error)

    async def purge_events(self, being: Being, is_void: Callable[[Event], bool]) -> None:
        """Overwrite a being's events and dead letters that are void, or cannot be read."""
        for stream in (*EVENT_STREAMS, DEAD):
            subject = f"dead.*.*.*.{being.key}" if stream == DEAD else f"*.*.{being.key}"
            async for found in self._streams.read(stream, subject):
                kind = ".".join(str(found.subject).split(".")[-3:-1])
                with suppress(ValidationError, KeyError):
                    if not is_void(EVENTS[kind].model_validate_json(found.data or b"")):
                        continue
                await self._streams.delete(stream, found.seq or 0)

    async def _sweep_all(self) -> bool:
        """Sweep and report. Return False if a stream or a consumer is missing."""
        try:
            for stream in EVENT_STREAMS:
                await self._sweep(stream)
            await self._report()
        except NotFoundError:
            return False
        return all(queue.declared for queue in chain(*self._queues.values()))

    async def _sweep(self, stream: str) -> None:
        """Delete what every consumer has handled. A new event stays: they may not count it yet."""
        info = await self._jetstream.stream_info(stream)
        state = info.state
        self._half_full[stream] = 0 < (info.config.max_bytes or 0) < 2 * state.bytes
        counted = self._last_seen[stream] if self._last_seen[stream] <= state.last_seq else 0
        self._last_seen[stream] = state.last_seq

        queues = self._queues[stream]
        if state.messages or not queues or any(each.done is not None for each in queues):
            queues = self._queues[stream] = await self.queues(stream)
        if state.messages:
            done = min([counted, *(each.done for each in queues if each.done is not None)])
            await self._delete_through(stream, state, done)

    async def _delete_through(self, stream: str, state: StreamState, seq: int) -> None:
        # End on a live event: if a purge empties a stream, NATS 2.9 can keep the text on disk.
        while state.num_deleted and seq > state.first_seq:
            if await self._streams.has(stream, seq):
                break
            seq -= 1
        if seq > state.first_seq:
            await self._jetstream.purge_stream(stream, seq=seq)
        if seq >= state.first_seq:  # a purge past the last event can take one that is arriving
            await self._streams.delete(stream, seq)

    async def _report(self) -> None:
        for queue in chain(*self._queues.values()):
            labels = {"service": queue.consumer.service, "event": queue.consumer.kind}
            metrics.QUEUE_DEPTH.set(queue.waiting, labels | {"state": "waiting"})
            metrics.QUEUE_DEPTH.set(queue.running, labels | {"state": "running"})
        metrics.DEAD_LETTERS.set((await self._jetstream.stream_info(DEAD)).state.messages)
