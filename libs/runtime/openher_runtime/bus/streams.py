"""Appends to, reads and deletes from JetStream's streams."""

from collections.abc import AsyncIterator
from pathlib import Path

from nats.js import JetStreamContext
from nats.js.api import RawStreamMsg
from nats.js.errors import APIError, NotFoundError

from openher_contracts.bus.events import TurnPerceived, TurnRecalled
from openher_runtime.bus.durability import StreamSync

# The next step of a turn follows these within milliseconds, so they can share its sync.
_FOLLOWED_AT_ONCE = (TurnPerceived.kind, TurnRecalled.kind)
_PATIENCE = 0.05


class Streams:
    def __init__(self, jetstream: JetStreamContext, store_dir: Path | None = None) -> None:
        """`store_dir` is where a server of our own keeps its streams, which we then sync."""
        self.jetstream = jetstream
        self._sync = StreamSync(store_dir) if store_dir else None

    async def append(self, subject: str, data: bytes, headers: dict[str, str]) -> None:
        """Return once the message is on the disk. Consumers get it without that wait.

        FastStream's publish would add `Nats-Expected-Stream`, for which a mirror drops a message.
        """
        ack = await self.jetstream.publish(subject, data, headers=headers)
        if self._sync:
            patience = _PATIENCE if subject.startswith(_FOLLOWED_AT_ONCE) else 0
            await self._sync.wait(ack.stream, patience)

    async def read(self, stream: str, subject: str, after: int = 0) -> AsyncIterator[RawStreamMsg]:
        """Yield what a stream holds on a subject, oldest first."""
        while True:
            try:
                found = await self.jetstream.get_msg(stream, after + 1, subject, next=True)
            except NotFoundError:
                return
            after = found.seq or 0
            yield found

    async def delete(self, stream: str, seq: int) -> None:
        """Overwrite a message, unless another replica was first."""
        try:
            await self.jetstream.delete_msg(stream, seq)
        except APIError:
            if await self.has(stream, seq):
                raise

    async def has(self, stream: str, seq: int) -> bool:
        try:
            await self.jetstream.get_msg(stream, seq)
        except NotFoundError:
            return False
        return True
