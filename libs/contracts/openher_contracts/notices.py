"""What the server itself says to a user. It is fixed text, from `notices.toml`."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from openher_contracts.base import Contract

NoticeKind = Literal["ai", "break", "not_human", "crisis", "minor"]
LANGUAGE_TAG = r"^[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,3}$"
Language = Annotated[str, Field(pattern=LANGUAGE_TAG, description="A tag such as es or pt-BR")]

_TRADITIONAL = {"hant", "tw", "hk", "mo"}


class Notice(Contract):
    kind: NoticeKind
    text: str


def notice_language(*tags: str | None) -> str:
    """The first of these languages in which there are notices, or else English."""
    for tag in filter(None, tags):
        language, *details = tag.lower().replace("_", "-").split("-")
        if language == "zh" and "hans" not in details and _TRADITIONAL.intersection(details):
            return "zh-Hant"
        if language in _texts():
            return language
    return "en"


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
