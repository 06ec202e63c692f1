"""Streams and consumers. Every process declares all of them, so any service may start first.

FastStream would declare only a process's own, and would undo an operator's sizes and replicas.
"""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, DiscardPolicy, StreamConfig
from nats.js.errors import NotFoundError

from openher_contracts.bus.events import EVENTS, TURN_STEPS
from openher_contracts.services import Service
from openher_runtime.settings import Settings

TURNS = "OPENHER_TURNS"
BACKGROUND = "OPENHER_CHORES"
DEAD = "OPENHER_DEAD"
BEINGS = "OPENHER_BEINGS"

# A stream is swept from its oldest end, so background work that waits must not share the turns'.
EVENT_STREAMS = (TURNS, BACKGROUND)

# How long the work of a replica that has gone silent waits before another gets it.
ACK_WAIT = 6.0

_GIB = 2**30


class Consumer(NamedTuple):
    """The queue of one kind of event for one service, which its replicas share."""

    service: str
    kind: str

    @property
    def name(self) -> str:
        return f"{self.service}-{self.kind}".replace(".", "-")

    @property
    def stream(self) -> str:
        return stream_of(self.kind)


def stream_of(kind: str) -> str:
    return TURNS if kind in TURN_STEPS else BACKGROUND


def consumers_of(services: Iterable[Service]) -> list[Consumer]:
    return [Consumer(service.name, kind) for service in services for kind in service.hears]


_STREAMS = [
    *(
        StreamConfig(
            name=name,
            subjects=[f"{kind}.*" for kind in EVENTS if stream_of(kind) == name],
            discard=DiscardPolicy.NEW,  # when it is full
            max_bytes=_GIB,
        )
        for name in EVENT_STREAMS
    ),
    StreamConfig(
        name=BEINGS, subjects=["being.>"], max_age=timedelta(days=7).total_seconds(), max_bytes=_GIB
    ),
    StreamConfig(
        name=DEAD,
        subjects=["dead.>"],
        max_age=timedelta(days=14).total_seconds(),
        max_bytes=_GIB // 16,
    ),
]


async def declare(jetstream: JetStreamContext, settings: Settings) -> None:
    """Make the streams, and the consumers of the services that are on, where they are missing."""
    for stream in _STREAMS:
        await _declare_stream(jetstream, stream, settings)
    known = {
        each.name for stream in EVENT_STREAMS for each in await jetstream.consumers_info(stream)
    }
    for consumer in consumers_of(settings.services):
        if consumer.name not in known:
            config = ConsumerConfig(
                durable_name=consumer.name,
                filter_subject=f"{consumer.kind}.*",
                ack_policy=AckPolicy.EXPLICIT,
                ack_wait=ACK_WAIT,
                max_ack_pending=20_000,
            )
            await jetstream.add_consumer(consumer.stream, config)


async def _declare_stream(
    jetstream: JetStreamContext, default: StreamConfig, settings: Settings
) -> None:
    """A stream keeps its size and replicas unless they are set, so no stray command shrinks it."""
    try:
        current = (await jetstream.stream_info(str(default.name))).config
    except NotFoundError:
        current = None
    base = current or default
    size = int((settings.stream_gigabytes or 0) * (default.max_bytes or 0))
    wanted = base.evolve(
        subjects=default.subjects,
        max_bytes=size or base.max_bytes,
        num_replicas=settings.stream_replicas or base.num_replicas,
    )
    if current is None:
        await jetstream.add_stream(wanted)
    elif wanted != current:
        await jetstream.update_stream(wanted)
