"""drive.tick → outreach.requested"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import timedelta

from openher_contracts.base import Being
from openher_contracts.bus.commands import ForgetInProactive
from openher_contracts.bus.events import DriveTick, OutreachRequested, ProfileChanged, TurnStored
from openher_contracts.bus.queries import ReadProfile
from openher_contracts.bus.requests import Done
from openher_proactive import policy
from openher_proactive.policy import Longing, Wait, Write
from openher_runtime.schedule import Schedule
from openher_runtime.service import Runtime
from openher_runtime.store import Change, Documents
from openher_runtime.tasks import running


class Outreach:
    """Asking twice is harmless: memory opens one turn, and none once she has spoken."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._longings = Documents(runtime.store, "longing", Longing)
        self.schedule = Schedule(runtime.store, runtime.clock, "outreach")

    async def on_stored(self, event: TurnStored) -> None:
        await self._update(event.being, lambda longing: policy.after_turn(longing, event.turn))
        await self.consider(event.being)

    async def on_tick(self, event: DriveTick) -> None:
        await self._update(event.being, lambda longing: policy.after_tick(longing, event))
        await self.consider(event.being)

    async def on_profile_changed(self, event: ProfileChanged) -> None:
        await self.consider(event.being)

    async def forget(self, order: ForgetInProactive) -> Done:
        await self._longings.delete(order.being.key, lambda old: old.generation < order.generation)
        if await self._longings.get(order.being.key) is None:
            await self.schedule.cancel(order.being)
        return Done()

    async def consider(self, being: Being) -> None:
        longing = await self._longings.get(being.key)
        if not (longing and longing.wants_to_write):
            return None
        bus, now = self._runtime.bus, self._runtime.clock()
        if being.persona not in self._runtime.personas:  # her file may soon be mended
            return await self.schedule.set(being, now + timedelta(days=1))
        profile = await bus.request(ReadProfile(being=being))
        decision = policy.decide(longing, profile, now)
        if isinstance(decision, Write):
            request = OutreachRequested(
                being=being,
                at=now,
                after=longing.turns,
                unanswered=longing.unanswered,
                expires=decision.expires,
                timezone=profile.timezone,
            )
            await bus.publish(request)
            asked = policy.after_request(longing, now)
            await self._update(being, lambda latest: asked if latest == longing else latest)
            decision = policy.decide(asked, profile, now)
        if isinstance(decision, Wait):
            await self.schedule.set(being, decision.until)

    async def _update(self, being: Being, change: Callable[[Longing], Longing]) -> None:
        await self._longings.update(being.key, lambda longing: Change(change(longing or Longing())))


@asynccontextmanager
async def serve(runtime: Runtime) -> AsyncIterator[None]:
    outreach = Outreach(runtime)
    await runtime.bus.answer(ForgetInProactive, outreach.forget)
    await runtime.bus.on("proactive", TurnStored, outreach.on_stored)
    await runtime.bus.on("proactive", DriveTick, outreach.on_tick)
    await runtime.bus.on("proactive", ProfileChanged, outreach.on_profile_changed)
    async with running(outreach.schedule.run(outreach.consider)):
        yield
