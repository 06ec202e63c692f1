"""Reads ages in English and Chinese. Of those written in words, it knows ten to seventeen."""

import re
import unicodedata

_ENGLISH = ["ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen"]
_CHINESE = ["十", "十一", "十二", "十三", "十四", "十五", "十六", "十七"]
_AGE_OF = {word: age for words in (_ENGLISH, _CHINESE) for age, word in enumerate(words, 10)}

# Parts of patterns.
ELEVEN_TO_SEVENTEEN = "|".join(_ENGLISH[1:])
CHINESE_TEN_TO_SEVENTEEN = "|".join(reversed(_CHINESE))  # the bare 十 must come last
YEARS_OLD = r"[ -]?(?:(?:years?|yrs?)[ -]old|y/?o)\b"

_IN_WORDS = f"ten|{ELEVEN_TO_SEVENTEEN}|{CHINESE_TEN_TO_SEVENTEEN}"
_NUMBER = rf"(\d{{1,3}}|(?<![二三四五六七八九a-z])(?:{_IN_WORDS}))"
_AGE = re.compile(
    "|".join(
        [
            rf"""\bage[d"'\s:=(\[*-]{{1,8}}{_NUMBER}\b""",
            rf"\b{_NUMBER}{YEARS_OLD}",
            rf"(?:\bis|'s) {_NUMBER}(?:[.,;](?!\d)|$)",
            rf"年龄[:：\s*]{{0,5}}{_NUMBER}",
            rf"{_NUMBER} ?[岁歳]",
        ]
    ),
    re.IGNORECASE | re.MULTILINE,
)
_AS_TYPED = str.maketrans("’‘“”‐–—", "''\"\"---")


def ages_in(description: str) -> list[int]:
    """Every age that a description states, whoever's it is."""
    text = unicodedata.normalize("NFKC", description).translate(_AS_TYPED)
    ages = []
    for found in _AGE.finditer(text):
        number = next(filter(None, found.groups())).lower()
        ages.append(_AGE_OF.get(number) or int(number))
    return ages
