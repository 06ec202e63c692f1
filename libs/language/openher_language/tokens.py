"""Splits text in any script into words."""

import re
import unicodedata

# For a character class: Thai, Lao, Burmese, Khmer, kana, Han and Hangul, where spaces do not
# mark the words that one would search for.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\U00020000-\U0002ffff"
)
_TOKEN = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|[^\w\s.,\ufe0f]")


def tokens(text: str) -> list[str]:
    """Lower-case words and symbols. Where a script has no spaces, a word is a character."""
    return _TOKEN.findall(re.sub("['’]", "", unicodedata.normalize("NFKC", text).casefold()))
