"""Streams and consumers. Every service declares all of them, so any may start first."""

from collections.abc import AsyncIterator
from datetime import timedelta

from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, DiscardPolicy, RawStreamMsg, StreamConfig
from nats.js.errors import NotFoundError

from openher_contracts.bus.events import ROUTES, TURN_STEPS, Event
from openher_runtime.settings import Settings

TURNS = "OPENHER_TURNS"
BACKGROUND = "OPENHER_CHORES"
DEAD = "OPENHER_DEAD"
BEINGS = "OPENHER_BEINGS"

# How long the work of a replica that has gone silent waits before another gets it.
ACK_WAIT = 6.0

# A stream is swept from its oldest end, so a chore that waits must not share one with the turns.
WORK: dict[str, list[type[Event]]] = {
    TURNS: [*TURN_STEPS],
    BACKGROUND: [event for event in ROUTES if event not in TURN_STEPS],
}

_GIB = 2**30
_STREAMS = [
    *(
        StreamConfig(
            name=name,
            subjects=[f"{event.kind}.*" for event in events],
            discard=DiscardPolicy.NEW,  # when it is full
            max_bytes=_GIB,
        )
        for name, events in WORK.items()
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


def stream_of(event: type[Event]) -> str:
    return TURNS if event in TURN_STEPS else BACKGROUND


def consumer_name(service: str, event: type[Event]) -> str:
    return f"{service}-{event.kind}".replace(".", "-")


async def declare(jetstream: JetStreamContext, settings: Settings) -> None:
    """A stream keeps its size and replicas unless they are set, so no stray command shrinks it."""
    for usual in _STREAMS:
        try:
            current, save = (
                (await jetstream.stream_info(str(usual.name))).config,
                jetstream.update_stream,
            )
        except NotFoundError:
            current, save = usual, jetstream.add_stream
        size = int((settings.stream_gigabytes or 0) * (usual.max_bytes or 0)) or current.max_bytes
        replicas = settings.stream_replicas or current.num_replicas
        wanted = current.evolve(subjects=usual.subjects, max_bytes=size, num_replicas=replicas)
        if current is usual or wanted != current:
            await save(wanted)
    known = {each.name for stream in WORK for each in await jetstream.consumers_info(stream)}
    for event, services in ROUTES.items():
        for name in {consumer_name(service, event) for service in services} - known:
            config = ConsumerConfig(
                durable_name=name,
                filter_subject=f"{event.kind}.*",
                ack_policy=AckPolicy.EXPLICIT,
                ack_wait=ACK_WAIT,
                max_ack_pending=20_000,
            )
            await jetstream.add_consumer(stream_of(event), config)


async def stored(
    jetstream: JetStreamContext, stream: str, subject: str, after: int = 0
) -> AsyncIterator[RawStreamMsg]:
    """What a stream holds on a subject, oldest first."""
    while True:
        try:
            found = await jetstream.get_msg(stream, after + 1, subject, next=True)
        except NotFoundError:
            return
        after = found.seq or 0
        yield found
