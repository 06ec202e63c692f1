"""The dates in a SillyTavern chat: reading them, and making them follow the order of its lines."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

# Its dates have changed form over the years. These are in the writer's own time zone.
_WRITTEN_OUT = "%B %d, %Y %I:%M%p"
_HUMANIZED = re.compile(r"(\d{4})-(\d\d?)-(\d\d?) ?@(\d\d?)h ?(\d\d?)m ?(\d\d?)s")
_SINCE_1970 = re.compile(r"(\d{9,})(?:\.\d+)?")
_EARLIEST = datetime(1980, 1, 1, tzinfo=UTC)


def read_date(value: Any, zone: ZoneInfo, latest: datetime) -> datetime | None:
    """Parse a date. `None` if it is missing, unreadable, from before 1980 or after `latest`."""
    with suppress(ValueError, OverflowError, OSError):
        at = _parsed(" ".join(str(value).split()), zone).astimezone(UTC)
        if _EARLIEST < at <= latest:
            return at
    return None


def in_order(dates: Sequence[datetime | None]) -> list[datetime]:
    """Return dates that never go back, with as few changed as can be. One must be known.

    One that is out of order takes the nearer of its neighbours', and a missing one the one before.
    """
    kept = _longest_run(dates)
    upcoming = iter(kept.values())
    previous = next(iter(kept.values()))
    following = next(upcoming, None)
    result = []
    for index, at in enumerate(dates):
        if index in kept:
            following = next(upcoming, None)
        elif at is not None:
            at = min(at, following or previous)
        previous = max(at or previous, previous)
        result.append(previous)
    return result


def _longest_run(dates: Sequence[datetime | None]) -> dict[int, datetime]:
    """Return the longest non-decreasing subsequence, by index."""
    known = {index: at for index, at in enumerate(dates) if at}
    ends: list[int] = []  # for each length, the index at which the earliest-ending run ends
    before: dict[int, int | None] = {}
    for index, at in known.items():
        length = bisect_right(ends, at, key=known.__getitem__)
        before[index] = ends[length - 1] if length else None
        ends[length : length + 1] = [index]
    run = [ends[-1]]
    while (earlier := before[run[-1]]) is not None:
        run.append(earlier)
    return {index: known[index] for index in reversed(run)}


def _parsed(text: str, zone: ZoneInfo) -> datetime:
    if found := _SINCE_1970.fullmatch(text):
        digits = found[1]
        is_in_milliseconds = len(digits) > 10
        seconds = int(digits) / 1000 if is_in_milliseconds else int(digits)
        return datetime.fromtimestamp(seconds, UTC)
    if found := _HUMANIZED.match(text):
        year, month, day, hour, minute, second = map(int, found.groups())
        return datetime(year, month, day, hour, minute, second, tzinfo=zone)
    with suppress(ValueError):
        written = re.sub(r"(?i) (?=[ap]m)", "", text)
        return datetime.strptime(written, _WRITTEN_OUT).replace(tzinfo=zone)
    at = datetime.fromisoformat(text)
    return at if at.tzinfo else at.replace(tzinfo=zone)
