"""Time, as she would put it."""

from datetime import date, datetime, timedelta
from itertools import pairwise

from openher_contracts.bus.prompt_context import PromptContext, PromptMessage
from openher_language.dates import zone_named

_A_BREAK = timedelta(minutes=30)
_UNITS = {
    "year": timedelta(days=365),
    "month": timedelta(days=30),
    "week": timedelta(weeks=1),
    "day": timedelta(days=1),
    "hour": timedelta(hours=1),
    "minute": timedelta(minutes=1),
}
# Each with the hour at which it ends.
_PARTS_OF_DAY = [(5, "night"), (12, "morning"), (17, "afternoon"), (22, "evening"), (24, "night")]


def span(duration: timedelta) -> str:
    """A duration in its largest unit, such as "3 weeks"."""
    duration = max(duration, _UNITS["minute"])
    unit = next(unit for unit, length in _UNITS.items() if duration >= length)
    if unit == "week" and duration < 2 * _UNITS["week"]:  # 11 days is neither one nor two
        unit = "day"
    count = round(duration / _UNITS[unit])
    return f"1 {unit}" if count == 1 else f"{count} {unit}s"


def absence(context: PromptContext) -> str | None:
    """How long the user was away, if long enough to notice."""
    wrote_at = [message.at for message in context.history if message.role == "user"]
    if not wrote_at or not context.unanswered:
        return None
    away = context.unanswered[0].at - wrote_at[-1]
    return span(away) if away > _A_BREAK else None


def absence_before_sitting(context: PromptContext) -> str | None:
    """How long the user had been away when this talk began, if that was over a day."""
    theirs = [each.at for each in (*context.history, *context.unanswered) if each.role == "user"]
    gaps = [later - earlier for earlier, later in pairwise(theirs) if later - earlier > _A_BREAK]
    return span(gaps[-1]) if gaps and gaps[-1] > _UNITS["day"] else None


def gap_before(message: PromptMessage, previous: PromptMessage, timezone: str | None) -> str | None:
    """How much later it came, if that was after a break or on another day."""
    gap = message.at - previous.at
    is_same_day = local(message.at, timezone).date() == local(previous.at, timezone).date()
    return span(gap) if gap > _A_BREAK or not is_same_day else None


def local(at: datetime, timezone: str | None) -> datetime:
    return at.astimezone(zone_named(timezone))


def day(on: date) -> str:
    return f"{on:%a} {on.day} {on:%b %Y}"


def clock_time(at: datetime, timezone: str | None) -> str:
    there = local(at, timezone)
    return f"{day(there)}, {there:%H:%M}"


def local_time(at: datetime, timezone: str | None) -> str:
    there = local(at, timezone)
    return f"{time_of_week(at, timezone)}, {there.day} {there:%B %Y}"


def time_of_week(at: datetime, timezone: str | None) -> str:
    there = local(at, timezone)
    if there.hour < _PARTS_OF_DAY[0][0]:  # "Monday night" would be read as a day later
        return f"{there:%H:%M}, in the small hours of {there:%A}"
    return f"{there:%H:%M} on {_part_of_day(there)}"


def rough_time(at: datetime, timezone: str) -> str:
    there = local(at + timedelta(minutes=30), timezone)
    return f"{_part_of_day(there)}, about {there.hour % 12 or 12} {there:%p}"


def _part_of_day(at: datetime) -> str:
    return f"{at:%A} {next(name for end, name in _PARTS_OF_DAY if at.hour < end)}"
