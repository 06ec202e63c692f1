"""The model names that providers have retired, or soon will."""

import re
from datetime import date
from fnmatch import fnmatchcase
from typing import NamedTuple

# By successor: the day on which names stop working, and their patterns.
_RETIRED = {
    "gemini-3.5-flash-lite": [
        (date(2026, 5, 25), ["gemini-3.1-flash-lite-preview"]),
        (date(2026, 12, 1), ["gemini-2.5-flash", "gemini-2.5-pro"]),
        (date(2027, 5, 7), ["gemini-3.1-flash-lite"]),
    ],
    "kimi-k2.6": [(date(2026, 8, 31), ["moonshot-v1-*", "kimi-k2.5"])],
    "qwen3.8-flash": [
        (date(2026, 10, 10), ["qwen3-max", "qwen-turbo"]),
        (date(2027, 1, 19), ["qwen3.5-plus"]),
        (date(2027, 3, 1), ["qwen-flash*", "qwen-plus", "qwen-max", "qwen3.5-flash"]),
    ],
    "gpt-5.4-mini": [
        (date(2026, 10, 23), ["gpt-3.5-turbo", "gpt-4", "gpt-4-turbo", "gpt-4.1-nano"]),
        (date(2026, 10, 23), ["o1", "o3-mini", "o4-mini"]),
        (date(2026, 12, 11), ["gpt-5", "gpt-5-mini", "gpt-5-nano", "o3"]),
        (date(2027, 1, 14), ["gpt-4o", "gpt-4o-mini", "gpt-4.1", "gpt-4.1-mini"]),
        (date(2027, 4, 1), ["gpt-5.1", "gpt-5.4-nano"]),
    ],
    "claude-sonnet-5-5": [(date(2026, 11, 30), ["claude-sonnet-4-5"])],
    "claude-opus-5-5": [(date(2027, 1, 22), ["claude-opus-4-5"])],
}
_SNAPSHOT = re.compile(r"-20\d\d-?\d\d-?\d\d$")  # which ends with its model, if not sooner


class Retirement(NamedTuple):
    has_passed: bool
    advice: str


def retirement(model: str, today: date, setting: str) -> Retirement | None:
    """What to tell the owner whose `setting` names a model that has an end date."""
    name = _SNAPSHOT.sub("", model.lower())
    for successor, endings in _RETIRED.items():
        for ends, patterns in endings:
            if any(fnmatchcase(name, pattern) for pattern in patterns):
                verb = "was retired" if today >= ends else "retires"
                change = f"Use {successor} in {setting}"
                if setting == "DEFAULT_MODEL":
                    change = f"Set DEFAULT_MODEL={successor}"
                return Retirement(today >= ends, f"{model} {verb} on {ends}. {change}.")
    return None
