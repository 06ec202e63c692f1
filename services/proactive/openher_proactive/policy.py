"""Whether she may write first, and when. Wanting to is the genome's part."""

from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from pydantic import AwareDatetime

from openher_contracts.bus.events import DriveTick, Turn
from openher_contracts.profile import Profile
from openher_contracts.vocabulary import OUTREACH_THRESHOLD
from openher_proactive.quiet import is_quiet, next_time
from openher_runtime.store import Document

MAX_UNANSWERED = 3
_FRESH_FOR = timedelta(minutes=20)
# If a request brings no message, as when the model is down, it is made again after these.
_RETRY_AFTER = [timedelta(hours=hours) for hours in (0.5, 2, 6, 24, *[7 * 24] * 12)]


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

    @property
    def wants_to_write(self) -> bool:
        return self.hungry >= self.spoke and self.unanswered < MAX_UNANSWERED


class Wait(NamedTuple):
    until: datetime


class Write(NamedTuple):
    """Write now, unless that cannot be done by `expires`."""

    expires: datetime


def after_turn(longing: Longing, turn: Turn) -> Longing:
    if turn.attempt <= longing.spoke:
        return longing
    return Longing(
        generation=turn.generation,
        turns=turn.number,
        spoke=turn.attempt,
        hungry=longing.hungry,
        unanswered=longing.unanswered,
    )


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
    """Say whether to write now or to wait. `None` means no, until something changes."""
    if not (longing.wants_to_write and profile.outreach) or longing.requests > len(_RETRY_AFTER):
        return None
    if longing.requested_at:
        retry = longing.requested_at + _RETRY_AFTER[longing.requests - 1]
        if now < retry:
            return Wait(retry)
    if (hours := profile.quiet_hours) is None:
        return Write(now + _FRESH_FOR)
    if profile.timezone is None:  # any hour might be their night
        return None
    zone = ZoneInfo(profile.timezone)
    if is_quiet(now, hours, zone):
        return Wait(next_time(hours.end, now, zone))
    return Write(min(now + _FRESH_FOR, next_time(hours.start, now, zone)))
