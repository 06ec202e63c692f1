"""Keeps the user's text, and remembered text, from passing as a prompt's own markup."""

import json
import re

from openher_actor.reply import deeds, parser

_TAG = re.compile(
    rf"{parser.TAG.pattern}|</?(?:time|{deeds.TAGS})\b[^<>\n]{{0,300}}>", re.IGNORECASE
)


def escaped(text: str) -> str:
    return _TAG.sub(lambda tag: f"‹{tag[0][1:-1]}›", text) if "<" in text else text


def quoted(text: str) -> str:
    return json.dumps(escaped(text), ensure_ascii=False)
