"""Reads a plain request for a reminder, in English and Chinese, for when a model has not."""

import re
from datetime import datetime, time, timedelta

from openher_language.dates import is_simple, period_in, without_times
from openher_language.scripts import is_chinese
from openher_language.sentences import sentences_of

USUAL_TIME = time(9)

_REQUEST = re.compile(
    r"^\W*(?:(?:hey|oh|ok|and|also|please|pls|(?:can|could|will|would) you)\W+)*remind me\b"
    r"(?P<when>(?:(?!\bto\b).){0,40}?)\b(?:to|about|that) "
    r"(?!wh(?:at|ich|en|ere|o|y)\b|how\b)(?P<what>.+)"
    r"|^(?P<before>.{0,20}?)提醒我(?P<after>[^什哪]+)$",
    re.IGNORECASE,
)
_SOON = re.compile(
    r"\bin (?P<count>\d{1,3}|an?|half an) (?P<unit>min|hour|hr)[a-z]*"
    r"|(?P<zh_count>\d{1,3}|半|一)个?(?P<zh_unit>分钟|小时)[之以]?后",
    re.IGNORECASE,
)
_CLOCK = re.compile(
    r"\b(?:at (?=\d)|(?=\d\d?(?:[:.]\d\d)? ?[ap]m))"
    r"(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d))? ?(?P<half>[ap]m)?\b"
    r"|(?P<zh_hour>\d\d?|十[一二]?|[一两二三四五六七八九])[点:：](?P<zh_minute>\d\d|半)?",
    re.IGNORECASE,
)
_COUNTS = {"a": 1, "an": 1, "half an": 0.5, "半": 0.5, "两": 2, "十一": 11, "十二": 12}
_COUNTS |= {word: number for number, word in enumerate("一二三四五六七八九十", 1)}
_PARTS_OF_DAY = [
    (re.compile(r"\b(tonight|evening|night)\b|晚", re.I), 19),
    (re.compile(r"\bafternoon\b|下午", re.I), 15),
    (re.compile(r"\b(noon|midday)\b|中午", re.I), 12),
    (re.compile(r"\bmorning\b|早|上午", re.I), 8),
]
_LAST_TIME = re.compile(
    r"(?:\bat [\d:.]+ ?(?:[ap]m)?|(?<!for )\b[\d:.]+ ?[ap]m|\bin the \w+)(?: please)?\W*$", re.I
)
_AROUND_A_TIME = re.compile(
    r"\b(?:on|at|in|the|this|next|please|o'clock)\b|[\W_请你能可以麻烦记得在上钟分到时候]", re.I
)
_EVERY = re.compile(r"\b(every|each|daily)\b|每", re.IGNORECASE)
_EARLIEST_BARE_HOUR = 7  # "at 6" is the evening


def reminder_in(text: str, now: datetime) -> tuple[str, datetime] | None:
    """What to remind them of and when, if a sentence asks for that. `now` is in their zone."""
    for sentence in sentences_of(text):
        if (found := _REQUEST.match(sentence.strip())) and not _EVERY.search(sentence):
            what = (found["what"] or found["after"]).strip(" .!?,。！？，")
            when = found["when"] or found["before"] or ""
            at = _moment_in(when, sentence, now) or _moment_in(sentence, sentence, now)
            if what and at and _is_only_a_time(when):
                return what, at
    return None


def _is_only_a_time(words: str) -> bool:
    """Any other word there, such as "not" or who is reminding whom, changes what is meant."""
    rest = without_times(_CLOCK.sub(" ", _SOON.sub(" ", words)))
    for part, _ in _PARTS_OF_DAY:
        rest = part.sub(" ", rest)
    return not _AROUND_A_TIME.sub("", rest)


def _moment_in(words: str, sentence: str, now: datetime) -> datetime | None:
    """The moment to come that `words` name. Its hour may also end the sentence."""
    if soon := _SOON.search(words):
        count = (soon["count"] or soon["zh_count"]).lower()
        is_minutes = (soon["unit"] or soon["zh_unit"]).lower() in ("min", "分钟")
        minutes = (_COUNTS.get(count) or int(count)) * (1 if is_minutes else 60)
        return datetime.fromtimestamp(now.timestamp() + 60 * minutes, now.tzinfo)
    if not is_simple(words):
        return None
    period = period_in(words, now.date())
    clock = _time_in(words) or (_time_in(_ending_of(sentence)) if period else None)
    if period is None and clock is None:
        return None
    at = datetime.combine(period.first if period else now.date(), clock or USUAL_TIME, now.tzinfo)
    if at <= now and period is None:
        at += timedelta(days=1)
    return at if at > now else None


def _ending_of(sentence: str) -> str:
    """The words for a time of day that end an English sentence. Chinese has them anywhere."""
    if is_chinese(sentence):
        return sentence
    found = _LAST_TIME.search(sentence)
    return found[0] if found else ""


def _time_in(words: str) -> time | None:
    usual = next((hour for part, hour in _PARTS_OF_DAY if part.search(words)), None)
    found = _CLOCK.search(words)
    if found is None:
        return time(usual) if usual else None
    written = found["hour"] or found["zh_hour"]
    hour = int(_COUNTS.get(written) or written)
    minute = 30 if found["zh_minute"] == "半" else int(found["minute"] or found["zh_minute"] or 0)
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "pm" else 0)
    elif hour < 12 and not written.startswith("0"):
        is_later = usual > 12 if usual else hour < _EARLIEST_BARE_HOUR
        hour += 12 if is_later else 0
    return time(hour, minute) if hour < 24 and minute < 60 else None
