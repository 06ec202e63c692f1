"""Time, as she would put it."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from openher_contracts.bus.prompt_context import PromptContext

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
    count = round(duration / _UNITS[unit])
    return f"1 {unit}" if count == 1 else f"{count} {unit}s"


def absence(context: PromptContext) -> str | None:
    """How long the user was away, if long enough to notice."""
    wrote_at = [message.at for message in context.history if message.role == "user"]
    if not wrote_at or not context.unanswered:
        return None
    away = context.unanswered[0].at - wrote_at[-1]
    return span(away) if away > _A_BREAK else None


def local_time(at: datetime, timezone: str) -> str:
    local = at.astimezone(ZoneInfo(timezone))
    return f"{local:%H:%M} on {_part_of_day(local)}, {local.day} {local:%B %Y}"


def rough_time(at: datetime, timezone: str) -> str:
    local = (at + timedelta(minutes=30)).astimezone(ZoneInfo(timezone))
    return f"{_part_of_day(local)}, about {local.hour % 12 or 12} {local:%p}"


def _part_of_day(local: datetime) -> str:
    return f"{local:%A} {next(name for end, name in _PARTS_OF_DAY if local.hour < end)}"
