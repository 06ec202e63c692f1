"""What a query asks for, beyond its words: about whom, and about when."""

import re
from collections.abc import Mapping
from datetime import date
from typing import NamedTuple

from openher_memory.derived.search.terms import query_terms
from openher_models.reflex import language_of

_ABOUT_HER = re.compile(
    r"\b(did|do|have|were) you (say|tell|mention|like|have|do|go)|\byour\b|你(说|的|告诉)", re.I
)
_ABOUT_USER = re.compile(r"\b(i|my|mine)\b|我(?!们)", re.I)
_ASKS_WHEN = re.compile(r"^\W*(when|how long)\b|什么时候|多久", re.I)


class Question(NamedTuple):
    text: str  # in the first person, which is how the answer will be worded
    terms: list[str]
    about_user: bool | None  # False if it is about her, and `None` if that is unknown
    asks_when: bool
    days: tuple[date, date] | None  # the first and last of those that it asks about


def parse_question(
    text: str, names: Mapping[str, bool], days: tuple[date, date] | None
) -> Question:
    """`names` says of each speaker's name whether it is the user's."""
    reworded, named = _in_first_person(text, names)
    about_user: bool | None
    if _ABOUT_USER.search(text):  # in "Luna, what is my cat called?" the name is a greeting
        about_user = True
    elif named:
        about_user = named.pop() if len(named) == 1 else None
    else:
        about_user = False if _ABOUT_HER.search(text) else None
    return Question(
        text=reworded,
        terms=query_terms(reworded, is_english=language_of(reworded) == "en"),
        about_user=about_user,
        asks_when=bool(_ASKS_WHEN.search(reworded)),
        days=days,
    )


def _in_first_person(text: str, names: Mapping[str, bool]) -> tuple[str, set[bool]]:
    """The text with "I" and "my" for the speakers' names, and whether each was the user's."""
    named = set()
    for name, is_user in names.items():
        pattern = re.compile(rf"(?<![^\W\d]){re.escape(name)}(?P<own>['’]s)?(?![a-z])", re.I)
        if pattern.search(text):
            named.add(is_user)
            text = pattern.sub(lambda found: "my" if found["own"] else "I", text)
    return text, named
