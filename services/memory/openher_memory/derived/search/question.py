"""What a query asks for, beyond its words: about whom, and about when."""

import re
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from openher_language.dates import Period, period_in
from openher_memory.derived.search.terms import query_terms

_HERS = re.compile(
    r"\b(did|do|have|were) you (say|tell|mention|like|have|do|go)|\byour\b|你(说|的|告诉)", re.I
)
_THEIRS = re.compile(r"\b(i|my|mine)\b|我(?!们)", re.I)
_WHEN = re.compile(r"^\W*(when|how long)\b|什么时候|多久", re.I)
_ASKING = re.compile(r"[?？吗]|什么|^\W*(what|who|where|when|which|how|remember)\b", re.I)


class Question(NamedTuple):
    text: str  # as its speaker would have put it, which is how the answer will be worded
    terms: list[str]
    about_user: bool | None  # or about her, or unknown
    asks_when: bool
    period: Period | None


def understand(text: str, names: Mapping[str, bool], today: date) -> Question:
    """`names` says of each speaker's name whether it is the user's."""
    named, speaks_of_self = set(), bool(_THEIRS.search(text))
    for name, is_user in names.items():
        pattern = re.compile(rf"(?<![^\W\d]){re.escape(name)}(?P<own>['’]s)?(?![a-z])", re.I)
        if pattern.search(text):
            named.add(is_user)
            text = pattern.sub(lambda found: "my" if found["own"] else "I", text)
    if speaks_of_self or not named:  # in "Luna, what is my cat called?" the name is a greeting
        named = {True} if speaks_of_self else {False} if _HERS.search(text) else set()
    period = period_in(text, today) if _ASKING.search(text) or len(text) < 20 else None
    return Question(
        text=text,
        terms=query_terms(text),
        about_user=named.pop() if len(named) == 1 else None,
        asks_when=bool(_WHEN.search(text)),
        period=period if period and period.first <= today and period != (today, today) else None,
    )
