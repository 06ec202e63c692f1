"""Watches the queues, and deletes handled events so that message text does not linger on the bus.

Interest retention would delete them for us, but on NATS 2.9 it loses unhandled events at a restart.
A purge by subject is no safer there: it makes other subjects' consumers skip their events.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import structlog
from nats.js import JetStreamContext
from nats.js.errors import APIError, NotFoundError
from pydantic import ValidationError

from openher_contracts.base import Being
from openher_contracts.bus.events import ROUTES, Event
from openher_runtime import metrics
from openher_runtime.bus.topology import DEAD, WORK, consumer_name, stored

SWEEP_SECONDS = 1.0

log = structlog.get_logger()


class Queue(NamedTuple):
    service: str
    event: type[Event]
    waiting: int
    running: int
    done: int | None  # how far in the stream, unless it has nothing left to do
    declared: bool = True


async def queues(jetstream: JetStreamContext, stream: str) -> list[Queue]:
    found = {consumer.name: consumer for consumer in await jetstream.consumers_info(stream)}

    def queue(service: str, event: type[Event]) -> Queue:
        if (info := found.get(consumer_name(service, event))) is None:
            return Queue(service, event, 0, 0, done=0, declared=False)
        waiting, running = info.num_pending or 0, info.num_ack_pending or 0
        floor = info.ack_floor.stream_seq if info.ack_floor else 0
        return Queue(service, event, waiting, running, floor if waiting or running else None)

    return [queue(service, event) for event in WORK[stream] for service in ROUTES[event]]


class Retention:
    def __init__(self, jetstream: JetStreamContext, declare: Callable[[], Awaitable[None]]) -> None:
        self._jetstream, self._declare = jetstream, declare
        self._seen = dict.fromkeys(WORK, 0)
        self.half_full = dict.fromkeys(WORK, False)
        self.queues: dict[str, list[Queue]] = {stream: [] for stream in WORK}

    async def run(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            try:
                try:
                    for stream in WORK:
                        await self._sweep(stream)
                    await self._report()
                    if not all(queue.declared for queue in chain(*self.queues.values())):
                        await self._declare()
                except NotFoundError:  # a server has come back without its disk
                    await self._declare()
            except Exception as error:
                log.info("sweep skipped", exc_info=error)

    async def _sweep(self, name: str) -> None:
        """An event survives its first sweep: consumers may not have counted it yet."""
        info, known = await self._jetstream.stream_info(name), self.queues[name]
        stream = info.state
        self.half_full[name] = 0 < (info.config.max_bytes or 0) < 2 * stream.bytes
        counted = self._seen[name] if self._seen[name] <= stream.last_seq else 0
        self._seen[name] = stream.last_seq
        if stream.messages or not known or any(each.done is not None for each in known):
            known = self.queues[name] = await queues(self._jetstream, name)
        done = min([counted, *(each.done for each in known if each.done is not None)])
        # End on a live event: if a purge empties a stream, NATS 2.9 can keep the text on disk.
        while stream.num_deleted and done > stream.first_seq:
            if not await _is_gone(self._jetstream, name, done):
                break
            done -= 1
        if stream.messages and done > stream.first_seq:
            await self._jetstream.purge_stream(name, seq=done)
        if stream.messages and done >= stream.first_seq:
            # A purge past the last event can take one that is arriving with it.
            await _delete(self._jetstream, name, done)

    async def _report(self) -> None:
        for queue in chain(*self.queues.values()):
            labels = {"service": queue.service, "event": queue.event.kind}
            metrics.QUEUE_DEPTH.set(queue.waiting, labels | {"state": "waiting"})
            metrics.QUEUE_DEPTH.set(queue.running, labels | {"state": "running"})
        metrics.DEAD_LETTERS.set((await self._jetstream.stream_info(DEAD)).state.messages)


async def purge_events(
    jetstream: JetStreamContext, being: Being, doomed: Callable[[Event], bool]
) -> None:
    """Overwrite a being's events, handled or not, and its dead letters."""
    kinds = {event.kind: event for event in ROUTES}
    for stream in (*WORK, DEAD):
        subject = f"dead.*.*.*.{being.key}" if stream == DEAD else f"*.*.{being.key}"
        async for found in stored(jetstream, stream, subject):
            kind = ".".join(str(found.subject).split(".")[-3:-1])
            with suppress(ValidationError, KeyError):
                if not doomed(kinds[kind].model_validate_json(found.data or b"")):
                    continue
            await _delete(jetstream, stream, found.seq or 0)


async def _delete(jetstream: JetStreamContext, stream: str, seq: int) -> None:
    try:
        await jetstream.delete_msg(stream, seq)
    except APIError:
        if not await _is_gone(jetstream, stream, seq):  # or else another replica was first
            raise


async def _is_gone(jetstream: JetStreamContext, stream: str, seq: int) -> bool:
    try:
        await jetstream.get_msg(stream, seq)
    except NotFoundError:
        return True
    return False
