"""Whether she may write first, and when. Wanting to is the genome's part."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from pydantic import AwareDatetime

from openher_contracts.bus.events import DaysPlanned, DriveTick, Turn
from openher_contracts.profile import Profile
from openher_contracts.vocabulary import OUTREACH_THRESHOLD
from openher_language.dates import zone_named
from openher_proactive.quiet import is_quiet, next_time
from openher_runtime.store import Document

MAX_UNANSWERED = 3
_FRESH_FOR = timedelta(minutes=20)
# If a request brings no message, as when the model is down, it is made again after these.
_RETRY_AFTER = [timedelta(hours=hours) for hours in (0.5, 2, 6, 24, *[7 * 24] * 12)]
_REQUESTS_A_PASS = 4  # so after she has chosen not to write, she is asked in a day, then weekly
# On a day with a plan, she is asked from this hour on. Memory lets her write once.
_PLANS_FROM = time(8)
_PLANS_AGAIN_AFTER = timedelta(hours=3)
_MAX_DAYS = 32


class Longing(Document):
    """Whether a being wants to write first, and how often that has been requested.

    `spoke` and `hungry` are turn attempts: hunger from before she last spoke is over.
    """

    generation: int = 0
    turns: int = 0
    spoke: int = 0
    hungry: int = -1
    unanswered: int = 0
    requests: int = 0
    requested_at: AwareDatetime | None = None
    days: tuple[date, ...] = ()  # on which the user has a plan, in order
    plan_requested_at: AwareDatetime | None = None

    @property
    def wants_to_write(self) -> bool:
        return self.hungry >= self.spoke and self.unanswered < MAX_UNANSWERED

    def has_plans(self, now: datetime) -> bool:
        """Whether any of the days may not be over, in whatever time zone."""
        return any(day >= now.date() - timedelta(days=1) for day in self.days)


class Wait(NamedTuple):
    until: datetime


class Write(NamedTuple):
    """Write now, unless that cannot be done by `expires`."""

    expires: datetime


def after_turn(longing: Longing, turn: Turn) -> Longing:
    if turn.attempt <= longing.spoke:
        return longing
    return _of_generation(longing, turn.generation).but(
        turns=turn.number, spoke=turn.attempt, requests=0, requested_at=None
    )


def after_pass(longing: Longing, turn: Turn) -> Longing:
    """She chose not to write. Asking again soon would only wear that choice down."""
    if turn.attempt <= longing.spoke or not longing.requested_at:
        return longing
    return longing.but(requests=max(longing.requests, _REQUESTS_A_PASS))


def with_days(longing: Longing, event: DaysPlanned) -> Longing:
    """Add the days. Events may come out of order, and a day too many costs only a request."""
    if event.generation < longing.generation:
        return longing
    longing = _of_generation(longing, event.generation)
    yesterday = event.at.date() - timedelta(days=1)
    days = tuple(sorted(day for day in {*longing.days, *event.days} if day >= yesterday))
    return longing if days == longing.days else longing.but(days=days[:_MAX_DAYS])


def _of_generation(longing: Longing, generation: int) -> Longing:
    if generation <= longing.generation:
        return longing
    return longing.but(generation=generation, days=())


def after_tick(longing: Longing, tick: DriveTick) -> Longing:
    if tick.hunger < OUTREACH_THRESHOLD or tick.attempt <= longing.hungry:
        return longing
    return longing.but(hungry=tick.attempt, unanswered=tick.unanswered)


def with_turns(longing: Longing, turns: int) -> Longing:
    """Count stored turns that were not heard of."""
    return longing.but(turns=turns) if turns > longing.turns else longing


def after_request(longing: Longing, now: datetime) -> Longing:
    return longing.but(requests=longing.requests + 1, requested_at=now)


def decide(longing: Longing, profile: Profile, now: datetime) -> Write | Wait | None:
    """Say whether her hunger has her write now or wait. `None` is no, until something changes."""
    if not longing.wants_to_write or longing.requests > len(_RETRY_AFTER):
        return None
    if not profile.may_write_first:
        return None
    if longing.requested_at:
        retry = longing.requested_at + _RETRY_AFTER[longing.requests - 1]
        if now < retry:
            return Wait(retry)
    return _outside_quiet_hours(profile, now)


def decide_on_plans(longing: Longing, profile: Profile, now: datetime) -> Write | Wait | None:
    """The same for a word on the day of a plan, which needs neither hunger nor their answers."""
    zone = zone_named(profile.timezone)
    earliest = now
    if longing.plan_requested_at and longing.plan_requested_at <= now:
        earliest = max(now, longing.plan_requested_at + _PLANS_AGAIN_AFTER)
    days = [day for day in longing.days if day >= earliest.astimezone(zone).date()]
    if not (days and profile.may_write_first):
        return None
    earliest = max(earliest, datetime.combine(days[0], _PLANS_FROM, zone))
    return Wait(earliest) if earliest > now else _outside_quiet_hours(profile, now)


def _outside_quiet_hours(profile: Profile, now: datetime) -> Write | Wait:
    if (hours := profile.quiet_hours) is None:
        return Write(now + _FRESH_FOR)
    zone = zone_named(profile.timezone)
    if is_quiet(now, hours, zone):
        return Wait(next_time(hours.end, now, zone))
    return Write(min(now + _FRESH_FOR, next_time(hours.start, now, zone)))
