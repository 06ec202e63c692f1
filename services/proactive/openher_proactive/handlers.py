"""drive.tick and days.planned → outreach.requested"""

from collections.abc import Callable
from datetime import datetime, timedelta

from openher_contracts.base import Being
from openher_contracts.bus.commands import Forget
from openher_contracts.bus.events import (
    DaysPlanned,
    DriveTick,
    OutreachRequested,
    ProfileChanged,
    TurnPassed,
    TurnStored,
)
from openher_contracts.bus.queries import Export, Exported, ReadProfile, ReadStatus
from openher_contracts.bus.requests import Done
from openher_contracts.profile import Profile
from openher_proactive import policy
from openher_proactive.policy import Longing, Wait, Write
from openher_runtime.bus import Bus
from openher_runtime.clock import Clock
from openher_runtime.personas import PersonaCatalog
from openher_runtime.schedule import Schedule
from openher_runtime.store import Change, Documents


class ProactiveHandlers:
    """Asking twice is harmless: memory opens one turn, and none once she has spoken."""

    def __init__(
        self,
        bus: Bus,
        clock: Clock,
        personas: PersonaCatalog,
        longings: Documents[Longing],
        schedule: Schedule,
    ) -> None:
        self._bus = bus
        self._clock = clock
        self._personas = personas
        self._longings = longings
        self._schedule = schedule

    async def on_stored(self, event: TurnStored) -> None:
        longing = await self._update(event.being, lambda old: policy.after_turn(old, event.turn))
        await self._consider(event.being, longing)

    async def on_passed(self, event: TurnPassed) -> None:
        if await self._longings.get(event.being.key):
            await self._update(event.being, lambda old: policy.after_pass(old, event.turn))

    async def on_planned(self, event: DaysPlanned) -> None:
        longing = await self._update(event.being, lambda old: policy.with_days(old, event))
        await self._consider(event.being, longing)

    async def on_tick(self, event: DriveTick) -> None:
        longing = await self._update(event.being, lambda old: policy.after_tick(old, event))
        if longing.turns < event.number:  # that turn failed, or came while this service was off
            status = await self._bus.request(ReadStatus(being=event.being))
            turns = min(status.replies, event.number)
            longing = await self._update(event.being, lambda old: policy.with_turns(old, turns))
        await self._consider(event.being, longing)

    async def on_profile_changed(self, event: ProfileChanged) -> None:
        await self.on_due(event.being)

    async def on_due(self, being: Being) -> None:
        if longing := await self._longings.get(being.key):
            await self._consider(being, longing)

    async def forget(self, order: Forget) -> Done:
        await self._longings.delete(order.being.key, lambda old: old.generation < order.generation)
        if await self._longings.get(order.being.key) is None:
            await self._schedule.cancel(order.being)
        return Done()

    async def export(self, query: Export) -> Exported:
        return Exported(parts={"longing": await self._longings.get(query.being.key)})

    async def _consider(self, being: Being, longing: Longing) -> None:
        """Request an outreach if she has cause and may send it, and wait until she next may."""
        now = self._clock()
        if not (longing.wants_to_write or longing.has_plans(now)):
            return None
        if being.persona not in await self._personas.all(being.user):  # her file may be mended
            return await self._schedule.set(being, now + timedelta(days=1))
        profile = await self._bus.request(ReadProfile(being=being))
        decisions = [
            await self._out_of_hunger(being, longing, profile, now),
            await self._for_a_plan(being, longing, profile, now),
        ]
        if waits := [each.until for each in decisions if isinstance(each, Wait)]:
            await self._schedule.set(being, min(waits))

    async def _out_of_hunger(
        self, being: Being, longing: Longing, profile: Profile, now: datetime
    ) -> Write | Wait | None:
        """Make the request if it is due, and return what is next."""
        decision = policy.decide(longing, profile, now)
        if not isinstance(decision, Write):
            return decision
        await self._bus.publish(_request(being, longing, profile, decision, now))
        asked = policy.after_request(longing, now)
        await self._update(being, lambda latest: asked if latest == longing else latest)
        return policy.decide(asked, profile, now)

    async def _for_a_plan(
        self, being: Being, longing: Longing, profile: Profile, now: datetime
    ) -> Write | Wait | None:
        """The same, on the day of a plan."""
        decision = policy.decide_on_plans(longing, profile, now)
        if not isinstance(decision, Write):
            return decision
        request = _request(being, longing, profile, decision, now)
        await self._bus.publish(request.but(for_a_plan=True))
        asked = await self._update(being, lambda latest: latest.but(plan_requested_at=now))
        return policy.decide_on_plans(asked, profile, now)

    async def _update(self, being: Being, change: Callable[[Longing], Longing]) -> Longing:
        saved = await self._longings.update(being.key, lambda old: Change(change(old or Longing())))
        return saved.document


def _request(
    being: Being, longing: Longing, profile: Profile, decision: Write, now: datetime
) -> OutreachRequested:
    return OutreachRequested(
        being=being,
        at=now,
        after=longing.turns,
        unanswered=longing.unanswered,
        expires=decision.expires,
        timezone=profile.timezone,
    )
