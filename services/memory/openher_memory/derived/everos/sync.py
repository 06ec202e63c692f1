"""The rest of memory's way to EverOS. It decides when to send, fetch and delete."""

import asyncio
from contextlib import AbstractAsyncContextManager, suppress
from datetime import timedelta

import structlog

from openher_contracts.base import Being
from openher_contracts.memories import EverOSOutcome
from openher_memory.conversation.state import Conversation
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.everos.client import EverOS, EverOSError
from openher_memory.derived.everos.fetcher import EverOSFetcher
from openher_memory.derived.everos.outbox import Outbox
from openher_memory.derived.everos.sender import EverOSSender
from openher_memory.derived.everos.store import OutboxStore
from openher_runtime.clock import Clock
from openher_runtime.schedule import Schedule
from openher_runtime.store import LeaseLost, Store, lease

_DELETE_SECONDS = 3  # that the user waits for EverOS to delete
_LEASE_SECONDS = 10
_MAX_BACKOFF_SECONDS = 600
_WAIT_AFTER_REDACTION = timedelta(seconds=30)
_WAIT_FOR_LEASE = timedelta(seconds=2)
_WAIT_FOR_CLIENT = timedelta(days=1)

log = structlog.get_logger()


class EverOSSync:
    """With no `client` it fetches and sends nothing, but still notes what must be deleted."""

    def __init__(
        self, store: Store, clock: Clock, transcript: Transcript, client: EverOS | None
    ) -> None:
        self._store = store
        self._clock = clock
        self._outboxes = OutboxStore(store)
        self._sender = EverOSSender(client, self._outboxes, transcript, clock) if client else None
        self._fetcher = EverOSFetcher(client, self._outboxes, transcript, clock) if client else None
        self.schedule = Schedule(store, clock, "everos", seconds=60)

    async def outbox(self, being: Being) -> Outbox:
        """The stored outbox, with what has been fetched. While EverOS is off, an empty one."""
        return await self._outboxes.get(being) if self._fetcher else Outbox()

    async def refresh(self, being: Being) -> None:
        """Bring what has been fetched up to date, as a message arrives. It waits only a moment."""
        if self._fetcher:
            await self._fetcher.refresh(being)

    def start_search(self, being: Being, text: str) -> None:
        """Start a search, whose result is for the next turn."""
        if self._fetcher:
            self._fetcher.start_search(being, text)

    async def schedule_run(self, being: Being) -> None:
        """Schedule the sending of new messages."""
        if self._sender:
            await self.schedule.set(being, self._clock())

    async def forget(self, being: Being, conversation: Conversation) -> EverOSOutcome:
        """Delete EverOS's copy of what was redacted. If it is slow or down, `on_due` does later."""
        if not self._sender and not await self._outboxes.exists(being):
            return "not used"
        is_start_over = conversation.redaction is not None and conversation.redaction.is_start_over
        outbox = await self._outboxes.follow_redaction(
            being, conversation, even_if_damaged=is_start_over
        )
        await self.schedule.set(being, self._clock() + _WAIT_AFTER_REDACTION)
        if self._sender and outbox.abandoned:
            with suppress(EverOSError, LeaseLost, TimeoutError):
                async with asyncio.timeout(_DELETE_SECONDS), self._lease(being):
                    outbox = await self._sender.delete_abandoned(being)
        return outbox.outcome

    async def on_due(self, being: Being) -> None:
        """Take one step of sending, delete what is abandoned, and schedule the next step."""
        wait = await self._step(being, self._sender) if self._sender else _WAIT_FOR_CLIENT
        if wait is not None:
            await self.schedule.set(being, self._clock() + wait)

    async def aclose(self) -> None:
        if self._fetcher:
            self._fetcher.cancel()

    async def _step(self, being: Being, sender: EverOSSender) -> timedelta | None:
        try:
            async with self._lease(being):
                try:
                    wait = await sender.step(being)
                finally:  # neither may hold up the other
                    await sender.delete_abandoned(being)
        except LeaseLost:
            return _WAIT_FOR_LEASE
        except EverOSError as error:
            outbox = await self._outboxes.update(being, _after_failure)
            log.warning("EverOS is behind", failures=outbox.failures, exc_info=error)
            return timedelta(seconds=min(2 ** min(outbox.failures, 10), _MAX_BACKOFF_SECONDS))
        await self._outboxes.update(being, _after_success)
        return wait

    def _lease(self, being: Being) -> AbstractAsyncContextManager[None]:
        """Hold off other replicas' senders, since a delete must never overtake an add."""
        return lease(self._store, f"everos:{being.key}", _LEASE_SECONDS, linger=False)


def _after_failure(outbox: Outbox) -> Outbox:
    return outbox.but(failures=outbox.failures + 1)


def _after_success(outbox: Outbox) -> Outbox:
    """The very same outbox if it had no failures, which saves a write."""
    return outbox.but(failures=0) if outbox.failures else outbox
