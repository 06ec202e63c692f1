"""Sends a conversation to EverOS, and deletes the copies that redactions have abandoned."""

from collections.abc import Sequence
from datetime import timedelta

import structlog

from openher_contracts.base import Being
from openher_memory.conversation.state import StoredMessage
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.everos.client import EverOS, EverOSError, EverOSMessage, Scope
from openher_memory.derived.everos.outbox import Outbox, after_episode, with_timestamps
from openher_memory.derived.everos.store import OutboxStore
from openher_runtime.clock import Clock

_AT_ONCE = timedelta(0)
_FLUSH_AFTER = timedelta(minutes=5)  # of silence
_BATCH = 50
_REFUSED_CONTENT = (400, 413, 422)

log = structlog.get_logger()


class EverOSSender:
    """Only one call may run for a being at a time, or a delete could overtake an add."""

    def __init__(
        self, client: EverOS, outboxes: OutboxStore, transcript: Transcript, clock: Clock
    ) -> None:
        self._client = client
        self._outboxes = outboxes
        self._transcript = transcript
        self._clock = clock

    async def step(self, being: Being) -> timedelta | None:
        """Send one batch, or flush. Return the wait until the next step, or `None` if done."""
        outbox = await self._outboxes.get(being)
        conversation = await self._transcript.conversation(being)
        if outbox.revision != conversation.revision:  # redacted just now, or while EverOS was off
            await self._outboxes.follow_redaction(being, conversation)
            return _AT_ONCE
        if messages := await self._transcript.after(being, outbox.added.seq, _BATCH):
            return await self._send_batch(being, outbox, messages)
        if outbox.flushed != outbox.added:
            [newest] = await self._transcript.at(being, [outbox.added.seq])
            wait = newest.at + _FLUSH_AFTER - self._clock()
            if wait > timedelta(0):
                return min(wait, _FLUSH_AFTER)
            await self._flush(being, outbox)
        return None

    async def delete_abandoned(self, being: Being) -> Outbox:
        outbox = await self._outboxes.get(being)
        if not outbox.abandoned:
            return outbox
        deleted = [await self._client.delete(scope) for scope in outbox.abandoned]
        if not all(deleted):
            log.warning("this EverOS cannot delete: its copy is unreachable, not erased")

        def record(latest: Outbox) -> Outbox:
            latest = latest.but(abandoned=latest.abandoned[len(deleted) :])
            if all(deleted):
                return latest
            undeletable = max(outbox.ever_offered, outbox.undeletable, 1)
            return latest.but(verdict="unreachable, not erased", undeletable=undeletable)

        return await self._outboxes.update(being, record)

    async def _send_batch(
        self, being: Being, outbox: Outbox, messages: Sequence[StoredMessage]
    ) -> timedelta:
        scope = outbox.scope(being)
        outgoing, mark = with_timestamps(messages, outbox.added)

        def offer(latest: Outbox) -> Outbox:
            if latest.revision != outbox.revision:
                return latest
            return latest.but(offered=mark.seq, ever_offered=max(mark.seq, outbox.ever_offered))

        # Saved before sending, so that a redaction from here on knows what EverOS may have.
        offered = await self._outboxes.update(being, offer)
        if offered.revision != outbox.revision:
            return _AT_ONCE
        if outgoing:
            may_have_episode = True  # even if no answer comes
            try:
                may_have_episode = await self._add(scope, outgoing)
            finally:
                if may_have_episode:
                    await self._outboxes.update(
                        being, lambda latest: after_episode(latest, being, scope, mark.seq)
                    )
        await self._outboxes.update_in_scope(being, scope, added=mark)
        return _AT_ONCE if len(messages) == _BATCH else _FLUSH_AFTER

    async def _add(self, scope: Scope, messages: list[EverOSMessage]) -> bool:
        """Add the messages, and return whether an episode was made.

        A batch that is refused is halved, until only the message at fault is left out.
        """
        try:
            return await self._client.add(scope, messages)
        except EverOSError as error:
            if error.status not in _REFUSED_CONTENT:
                raise
            if len(messages) == 1:
                log.error("EverOS will not take a message", exc_info=error)
                return False
        half = len(messages) // 2
        from_first_half = await self._add(scope, messages[:half])
        from_second_half = await self._add(scope, messages[half:])
        return from_first_half or from_second_half

    async def _flush(self, being: Being, outbox: Outbox) -> None:
        """Have EverOS make an episode of the session, and start the next session."""
        scope = outbox.scope(being)
        await self._outboxes.update_in_scope(being, scope, extracted=outbox.added.seq)
        try:
            await self._client.flush(scope)
        except EverOSError as error:
            if error.status == 500:
                # If it lost the session's messages they must be sent again, and otherwise must not.
                await self._outboxes.update_in_scope(being, scope, added=outbox.flushed)
                if await self._client.is_buffering(scope):
                    await self._outboxes.update_in_scope(being, scope, added=outbox.added)
            if error.status != 422:
                raise
        await self._outboxes.update_in_scope(
            being, scope, flushed=outbox.added, session=outbox.session + 1
        )
