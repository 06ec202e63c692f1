"""Time, as she would put it."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from openher_contracts.bus.prompt_context import PromptContext

_A_BREAK = timedelta(minutes=30)
_UNITS = [("year", 365 * 1440), ("month", 30 * 1440), ("week", 7 * 1440), ("day", 1440)]
_UNITS += [("hour", 60), ("minute", 1)]
_PARTS_OF_DAY = [(5, "night"), (12, "morning"), (17, "afternoon"), (22, "evening"), (24, "night")]


def span(duration: timedelta) -> str:
    minutes = max(duration / timedelta(minutes=1), 1)
    unit, count = next((unit, round(minutes / each)) for unit, each in _UNITS if minutes >= each)
    return f"{count} {unit}{'s' * (count != 1)}"


def absence(context: PromptContext) -> str | None:
    """How long the user was away, if long enough to notice."""
    wrote = [line.at for line in context.history if line.role == "user"]
    if wrote and context.unanswered and (away := context.unanswered[0].at - wrote[-1]) > _A_BREAK:
        return span(away)
    return None


def local_time(at: datetime, timezone: str) -> str:
    local = at.astimezone(ZoneInfo(timezone))
    return f"{local:%H:%M} on {_part_of_day(local)}, {local.day} {local:%B %Y}"


def rough_time(at: datetime, timezone: str) -> str:
    local = (at + timedelta(minutes=30)).astimezone(ZoneInfo(timezone))
    return f"{_part_of_day(local)}, about {local.hour % 12 or 12} {local:%p}"


def _part_of_day(local: datetime) -> str:
    return f"{local:%A} {next(name for end, name in _PARTS_OF_DAY if local.hour < end)}"
