"""Events that a service gave up on. They are kept, so that they can be sent again."""

from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from nats.aio.msg import Msg
from nats.js import JetStreamContext

from openher_runtime.bus.topology import DEAD, stored
from openher_runtime.logs import describe
from openher_runtime.tracing import trace_id


class DeadLetter(NamedTuple):
    number: int
    at: str
    service: str
    subject: str
    error: str
    trace: str
    data: bytes

    @property
    def kind(self) -> str:
        return self.subject.rpartition(".")[0]


async def dead_letter(
    jetstream: JetStreamContext, service: str, message: Msg, error: Exception
) -> None:
    at = datetime.now(UTC).isoformat(timespec="seconds")
    headers = {"Error": describe(error), "At": at, "Trace": trace_id() or "-"}
    await jetstream.publish(f"dead.{service}.{message.subject}", message.data, headers=headers)


async def letters(jetstream: JetStreamContext) -> AsyncIterator[DeadLetter]:
    async for found in stored(jetstream, DEAD, "dead.>"):
        _, service, subject = str(found.subject).split(".", 2)
        at, error, trace = ((found.headers or {}).get(n, "-") for n in ("At", "Error", "Trace"))
        yield DeadLetter(found.seq or 0, at, service, subject, error, trace, found.data or b"")


async def replay(jetstream: JetStreamContext, chosen: Sequence[DeadLetter]) -> None:
    """Every service that hears its kind gets an event again, so two services' copies go as one."""
    for subject, data in dict.fromkeys((each.subject, each.data) for each in chosen):
        await jetstream.publish(subject, data)
    for letter in chosen:
        await jetstream.delete_msg(DEAD, letter.number)
