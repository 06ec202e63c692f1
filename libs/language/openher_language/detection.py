"""Tells which language a text is in."""

import re
from typing import Literal

_HAN = re.compile("[\u3400-\u9fff]")
_KANA = re.compile("[\u3040-\u30ff]")


def language_of(text: str) -> Literal["en", "zh"]:
    """Chinese, or else English: the two languages in which the server itself can speak."""
    return "zh" if _HAN.search(text) and not _KANA.search(text) else "en"
