"""What the server itself says to a user. It is fixed text, from `notices.toml`."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from openher_contracts.base import Contract

NoticeKind = Literal["ai", "break", "not_human", "crisis", "minor"]
LANGUAGE_TAG = r"^[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,3}$"
_TRADITIONAL = {"hant", "tw", "hk", "mo"}


def _check_tag(tag: str) -> str:
    if not re.fullmatch(LANGUAGE_TAG, tag):
        raise ValueError("should be a language tag, such as es or pt-BR")
    return tag


Language = Annotated[
    str,
    AfterValidator(_check_tag),
    Field(description="A tag such as es or pt-BR", json_schema_extra={"pattern": LANGUAGE_TAG}),
]


class Notice(Contract):
    kind: NoticeKind
    text: str


def subtags(tag: str) -> list[str]:
    """The language, then any script and region, in lower case."""
    return tag.lower().replace("_", "-").split("-")


def has_notices(tag: str) -> bool:
    return subtags(tag)[0] in _texts()


def notice_language(tag: str | None) -> str:
    """The name of the texts that serve a language. English serves those that have none."""
    if tag is None or not has_notices(tag):
        return "en"
    language, *details = subtags(tag)
    if language == "zh" and "hans" not in details and _TRADITIONAL.intersection(details):
        return "zh-Hant"
    return language


def notice(kind: NoticeKind, language: str | None, helpline: str | None = None) -> Notice:
    texts = _texts()[notice_language(language)]
    call = texts["call"].format(helpline=helpline) if helpline else ""
    return Notice(kind=kind, text=texts[kind].format(call=call))


def age_question(language: str | None) -> str:
    """The text of the error `confirm_age`. It is not stored."""
    return _texts()[notice_language(language)]["age_question"]


@cache
def _texts() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("notices.toml").read_text(encoding="utf-8"))
