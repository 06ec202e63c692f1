"""Gives up a turn that no service has finished in time, and takes up one that an outage stopped."""

import time
from dataclasses import dataclass, field
from datetime import timedelta

from openher_contracts.base import Being
from openher_contracts.bus.queries import ReadAbilities
from openher_memory.conversation import outages, turn_taking
from openher_memory.conversation.outcome import Outcome
from openher_memory.conversation.state import Conversation
from openher_memory.handlers.commit import Committer
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock
from openher_runtime.schedule import Schedule

_LONGEST_POLL = timedelta(seconds=15)  # between looks at whether a model is back


@dataclass(frozen=True, slots=True)
class DeadlineWatcher:
    bus: Bus
    clock: Clock
    committer: Committer
    deadlines: Schedule
    turn_timeout: timedelta
    stale_after: timedelta
    _started: float = field(default_factory=time.monotonic, init=False)

    async def on_due(self, being: Being) -> None:
        # Turns that were under way when the system stopped get their full time again.
        grace = self.turn_timeout - timedelta(seconds=time.monotonic() - self._started)

        def time_out(conversation: Conversation) -> Outcome:
            if grace > timedelta(0):
                return Outcome(conversation)
            return turn_taking.time_out(conversation, self.turn_timeout, self.clock())

        conversation = await self.committer.commit_and_send(being, time_out)
        if later := turn_taking.deadline(conversation, self.turn_timeout):
            await self.deadlines.set(being, max(later, self.clock() + grace))
        elif outages.is_waiting(conversation, self.clock(), self.stale_after):
            await self._after_outage(being, conversation)

    async def _after_outage(self, being: Being, conversation: Conversation) -> None:
        abilities = await self.bus.request(ReadAbilities(being=being))
        now = self.clock()
        if abilities.status.state == "ready" or abilities.status.retry_after == 0:
            await self.committer.commit_and_send(
                being, lambda latest: outages.try_again(latest, now, self.stale_after)
            )
        else:
            again = min(outages.next_try(conversation, now), now + _LONGEST_POLL)
            await self.deadlines.set(being, again)
