"""Fetches from EverOS into the outbox, in the background, so that no turn waits long for it."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial

import structlog

from openher_contracts.base import Being
from openher_memory.conversation import revisions
from openher_memory.conversation.relationship import from_history
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.everos.client import EverOS, Scope
from openher_memory.derived.everos.store import OutboxStore
from openher_runtime.clock import Clock

_MAX_WAIT_SECONDS = 0.4
_GATHER_EVERY = timedelta(hours=6)
# For so long, no fetch starts and no turn waits, for any being.
_PAUSE_AFTER_FAILURE = timedelta(seconds=30)
_PAUSE_AFTER_DELAY = timedelta(seconds=3)

_Fetch = Callable[[Scope], Awaitable[None]]

log = structlog.get_logger()


class EverOSFetcher:
    """Runs one fetch at a time for each being, and drops any other that is asked for meanwhile."""

    def __init__(
        self, client: EverOS, outboxes: OutboxStore, transcript: Transcript, clock: Clock
    ) -> None:
        self._client = client
        self._outboxes = outboxes
        self._transcript = transcript
        self._clock = clock
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._paused_until = clock()

    async def refresh(self, being: Being) -> None:
        """Gather the profile and episodes if they are old, and give any fetch a moment to end."""
        if self._is_paused():
            return
        outbox = await self._outboxes.get(being)
        if outbox.gathered_at is None or self._clock() - outbox.gathered_at > _GATHER_EVERY:
            self._start(being, partial(self._gather, being))
        if task := self._tasks.get(being.key):
            _, late = await asyncio.wait([task], timeout=_MAX_WAIT_SECONDS)
            if late:
                self._paused_until = self._clock() + _PAUSE_AFTER_DELAY

    def start_search(self, being: Being, text: str) -> None:
        if text.strip() and not self._is_paused():
            self._start(being, partial(self._search, being, text))

    def cancel(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    def _is_paused(self) -> bool:
        return self._clock() < self._paused_until

    def _start(self, being: Being, fetch: _Fetch) -> None:
        if being.key not in self._tasks:
            self._tasks[being.key] = asyncio.create_task(self._run(being, fetch))

    async def _run(self, being: Being, fetch: _Fetch) -> None:
        try:
            conversation = await self._transcript.conversation(being)
            outbox = await self._outboxes.follow_redaction(being, conversation)
            await fetch(outbox.scope(being))
        except Exception as error:
            self._paused_until = self._clock() + _PAUSE_AFTER_FAILURE
            log.warning("remembering without EverOS", exc_info=error)
        finally:
            del self._tasks[being.key]

    async def _search(self, being: Being, text: str, scope: Scope) -> None:
        episodes = await self._client.search(scope, text)
        await self._outboxes.update_in_scope(being, scope, found=tuple(episodes))

    async def _gather(self, being: Being, scope: Scope) -> None:
        """Save the profile and episodes, and let their number give the relationship its start."""
        gathered = await self._client.gather(scope)
        outbox = await self._outboxes.update_in_scope(
            being,
            scope,
            gathered_at=self._clock(),
            profile=gathered.profile,
            episodes=tuple(gathered.episodes),
            found=(),
        )
        if outbox.scope(being).user == scope.user:
            prior = from_history(gathered.episode_count)
            await self._transcript.change(
                being, lambda conversation: revisions.with_prior(conversation, prior)
            )
