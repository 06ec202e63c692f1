"""Gives up a turn that no service has finished in time."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from openher_contracts.base import Being
from openher_memory.conversation import turn_taking
from openher_memory.handlers.commit import Committer
from openher_runtime.clock import Clock
from openher_runtime.schedule import Schedule


@dataclass(frozen=True, slots=True)
class DeadlineWatcher:
    clock: Clock
    committer: Committer
    deadlines: Schedule
    turn_timeout: timedelta

    async def run(self) -> None:
        # Turns that were under way when the system stopped get their full time again.
        await asyncio.sleep(self.turn_timeout.total_seconds())
        await self.deadlines.run(self._on_due)

    async def _on_due(self, being: Being) -> None:
        conversation = await self.committer.commit_and_send(
            being,
            lambda conversation: turn_taking.time_out(
                conversation, self.turn_timeout, self.clock()
            ),
        )
        if later := turn_taking.deadline(conversation, self.turn_timeout):
            await self.deadlines.set(being, later)
