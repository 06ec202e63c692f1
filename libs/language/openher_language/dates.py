"""Reads the days that words such as "last week" or "明天" point to, in English and Chinese."""

import calendar
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo


class Period(NamedTuple):
    first: date
    last: date


_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = (
    r"(?P<month>january|february|march|april|may|june|july|august|september|october|november"
    r"|december|jan|feb|apr|aug|sept?|oct|nov|dec)"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?:,? ?(?P<year>\d{4}))?"
_NUMBERS = {"a": 1, "an": 1, "a couple of": 2, "a few": 3, "两": 2}
_NUMBERS |= {word: n for n, word in enumerate("one two three four five six seven eight".split(), 1)}  # noqa: SIM905
_NUMBERS |= {word: n for n, word in enumerate("一二三四五六七八九十", 1)}
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(sorted(_NUMBERS, key=len, reverse=True))})"
_UNITS = {  # in days
    "day": 1,
    "天": 1,
    "week": 7,
    "周": 7,
    "星期": 7,
    "month": 30,
    "月": 30,
    "year": 365,
    "年": 365,
}
_UNIT = rf"(?P<unit>{'|'.join(_UNITS)})"
_SHIFTS = {"last": -1, "上": -1, "去": -1, "this": 0, "这": 0, "今": 0, "next": 1, "下": 1, "明": 1}
_SHIFT = rf"(?P<shift>{'|'.join(_SHIFTS)})"
_NAMED_DAYS = {
    "day after tomorrow": 2,
    "day before yesterday": -2,
    **dict.fromkeys(["tomorrow", "tmrw", "明天", "明早", "明晚"], 1),
    **dict.fromkeys(["yesterday", "last night", "昨天", "昨晚"], -1),
    **dict.fromkeys(["today", "tonight", "this morning", "this evening", "今天", "今晚"], 0),
    "大后天": 3,
    "后天": 2,
    "前天": -2,
}
_PAST = re.compile(
    r"\b(was|were|did|had|went|got|said|told|(?<!'m )(?<!am )[a-z]{2,}[^e\s]ed)\b(?!.* for )|了|过",
    re.I,
)

_SHORT_PHRASE = 20  # characters
_ASKING = re.compile(r"[?？吗]|什么|^\W*(what|who|where|when|which|how|remember)\b", re.I)
_MORE_TIME = re.compile(
    r"\b(days?|weeks?|fortnight|months?|years?|every|each)\b|[每十]|[上下去明] |\d[号日]|[年周月]"
)


class _Expression(NamedTuple):
    """A time expression, with what is needed to place it."""

    parts: dict[str, str]  # the pattern's groups that matched
    today: date
    is_past: bool  # by the tense of the text


_Reader = Callable[[_Expression], Period]


def zone_named(timezone: str | None) -> ZoneInfo:
    """A user whose time zone is unknown is taken to be in UTC."""
    return ZoneInfo(timezone or "UTC")


def local_date(at: datetime, timezone: str | None) -> date:
    return at.astimezone(zone_named(timezone)).date()


def period_in(text: str, today: date) -> Period | None:
    """The first time expression that is found. The tense decides which Friday or June is meant."""
    is_past = bool(_PAST.search(text))
    text = text.lower()
    for pattern, read in _READERS:
        if found := pattern.search(text):
            parts = {name: part for name, part in found.groupdict().items() if part}
            with suppress(ValueError, OverflowError):  # the 31st of February
                period = read(_Expression(parts, today, is_past))
                return period if 1900 < period.first.year < today.year + 50 else None
    return None


def past_period_asked(text: str, today: date) -> Period | None:
    """The days that a question or a short phrase names, unless they are just today or to come."""
    if len(text) >= _SHORT_PHRASE and not _ASKING.search(text):
        return None
    period = period_in(text, today)
    if period is None or period.first > today or period == (today, today):
        return None
    return period


def _days(first: date, count: int = 1) -> Period:
    return Period(first, first + timedelta(count - 1))


def _month(year: int, month: int) -> Period:
    """A whole month. Its number may lie outside 1 to 12."""
    year, index = divmod(year * 12 + month - 1, 12)
    return _days(date(year, index + 1, 1), calendar.monthrange(year, index + 1)[1])


def _calendar(expression: _Expression) -> Period:
    """As in "3 June" or "in June". With no year, it is the nearest that fits the tense."""
    parts, today, is_past = expression
    name = parts["month"]
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1

    def within(year: int) -> Period:
        if "day" in parts:
            return _days(date(year, month, int(parts["day"])))
        return _month(year, month)

    if "year" in parts:
        return within(int(parts["year"]))
    period = within(today.year)
    if is_past and period.first > today:
        return within(today.year - 1)
    if not is_past and period.last < today:
        return within(today.year + 1)
    return period


def _distance(expression: _Expression) -> Period:
    """As in "in two weeks", which is a day, or "two weeks ago", which is the week around one."""
    parts, today, _ = expression
    unit = _UNITS[parts["unit"]]
    count = _NUMBERS.get(parts["count"]) or int(parts["count"])
    if "ago" not in parts:
        return _days(today + timedelta(count * unit))
    return _days(today - timedelta(count * unit + unit // 2), unit)


def _weekday(expression: _Expression) -> Period:
    """As in "Friday" or "last weekend"."""
    parts, today, is_past = expression
    name = parts["weekday"]
    shift = _SHIFTS.get(parts.get("shift", ""))
    length = 1
    if name in ("weekend", "末"):
        index = _WEEKDAYS.index("saturday")
        length = 2
    elif name in _WEEKDAYS:
        index = _WEEKDAYS.index(name)
    else:
        index = min("一二三四五六日天".index(name), 6)  # the last two are both Sunday
    offset = index - today.weekday()  # to that day of this week
    if shift == 1 or (shift is not None and not name.isascii()):  # it names a week
        offset += 7 * shift
    elif shift == -1 or is_past:  # the latest that is over
        while offset + length > 0:
            offset -= 7
    elif offset + length <= 0:  # the first that is not over
        offset += 7
    return _days(today + timedelta(offset), length)


def _whole(expression: _Expression) -> Period:
    """As in "last week" or "next year"."""
    parts, today, _ = expression
    shift = _SHIFTS[parts["shift"]]
    unit = _UNITS[parts["unit"]]
    if unit == _UNITS["year"]:
        return Period(date(today.year + shift, 1, 1), date(today.year + shift, 12, 31))
    if unit == _UNITS["month"]:
        return _month(today.year, today.month + shift)
    return _days(today + timedelta(unit * shift - today.weekday() % unit), unit)


def _named(expression: _Expression) -> Period:
    """As in "tomorrow"."""
    return _days(expression.today + timedelta(_NAMED_DAYS[expression.parts["name"]]))


_PATTERNS: list[tuple[str, _Reader]] = [
    (r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)", _calendar),
    (rf"\b{_DAY} (?:of )?{_MONTH}\b{_YEAR}", _calendar),
    (rf"\b{_MONTH} (?:the )?{_DAY}\b{_YEAR}", _calendar),
    (rf"\b{_MONTH},? (?:of )?(?P<year>\d{{4}})\b", _calendar),
    (rf"\b(?:in|during|of|early|late) {_MONTH}\b", _calendar),
    (r"(?:(?P<year>\d{4})年)?(?P<month>\d\d?)月(?:(?P<day>\d\d?)[日号])?", _calendar),
    (rf"(?P<name>{'|'.join(_NAMED_DAYS)})", _named),
    (rf"\b{_COUNT} {_UNIT}s? (?P<ago>ago)\b", _distance),
    (rf"\bin {_COUNT} {_UNIT}s?\b", _distance),
    (rf"{_COUNT}个?{_UNIT}[之以]?(?:后|(?P<ago>前))", _distance),
    (rf"\b(?:{_SHIFT} )?(?P<weekday>{'|'.join(_WEEKDAYS)}|weekend)\b", _weekday),
    (rf"{_SHIFT}?个?(?:周|星期|礼拜)(?P<weekday>[一二三四五六日天末])", _weekday),
    (rf"{_SHIFT}[ 个]?{_UNIT}", _whole),
]
_READERS = [(re.compile(pattern), read) for pattern, read in _PATTERNS]


def is_simple(text: str) -> bool:
    """Whether one expression says it all, as it does not in "Friday next week"."""
    lowered = text.lower()
    first = next(filter(None, (pattern.search(lowered) for pattern, _ in _READERS)), None)
    rest = f"{lowered[: first.start()]} {lowered[first.end() :]}" if first else ""
    return not _MORE_TIME.search(rest)


def without_times(text: str) -> str:
    """The text in lower case, without its time expressions."""
    for pattern, _ in _READERS:
        text = pattern.sub(" ", text.lower())
    return text
