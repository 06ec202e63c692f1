"""Keeps the user's text, and remembered text, from passing as a prompt's own markup."""

import json
import re

from openher_actor.reply import deeds, parser

_OPENING = rf"</?(?:{parser.TAG_NAMES}|time|{deeds.TAGS})\b"
_TAG = re.compile(rf"({_OPENING})(?:([^<>\n]{{0,300}})>)?", re.IGNORECASE)


def escaped(text: str) -> str:
    """A tag loses its brackets, and so does the start of one."""

    def disarmed(tag: re.Match[str]) -> str:
        return f"‹{tag[1][1:]}" if tag[2] is None else f"‹{tag[1][1:]}{tag[2]}›"

    return _TAG.sub(disarmed, text) if "<" in text else text


def quoted(text: str) -> str:
    return json.dumps(escaped(text), ensure_ascii=False)
