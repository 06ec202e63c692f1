"""Events that a service gave up on. They are kept, so that they can be sent again."""

from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from nats.aio.msg import Msg

from openher_runtime.bus.streams import Streams
from openher_runtime.bus.topology import DEAD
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


async def add(streams: Streams, service: str, message: Msg, error: Exception) -> None:
    at = datetime.now(UTC).isoformat(timespec="seconds")
    headers = {"Error": describe(error), "At": at, "Trace": trace_id() or "-"}
    await streams.append(f"dead.{service}.{message.subject}", message.data, headers)


async def read(streams: Streams) -> AsyncIterator[DeadLetter]:
    async for found in streams.read(DEAD, "dead.>"):
        _, service, subject = str(found.subject).split(".", 2)
        headers = found.headers or {}
        yield DeadLetter(
            number=found.seq or 0,
            at=headers.get("At", "-"),
            service=service,
            subject=subject,
            error=headers.get("Error", "-"),
            trace=headers.get("Trace", "-"),
            data=found.data or b"",
        )


async def replay(streams: Streams, letters: Sequence[DeadLetter]) -> None:
    """Publish the events again, for all who hear them. Two services' copies of one go as one."""
    for subject, data in dict.fromkeys((each.subject, each.data) for each in letters):
        await streams.append(subject, data, {})
    for letter in letters:
        await streams.delete(DEAD, letter.number)
