"""Reads ages in English and Chinese. Of those written in words, it knows ten to seventeen."""

import re
import unicodedata

_ENGLISH = ["ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen"]
_CHINESE = ["十", "十一", "十二", "十三", "十四", "十五", "十六", "十七"]
_AGE_OF = {word: age for words in (_ENGLISH, _CHINESE) for age, word in enumerate(words, 10)}

_IN_WORDS = "|".join([*_ENGLISH, *reversed(_CHINESE)])  # the bare 十 must come last
_YEARS_OLD = r"[ -]?(?:(?:years?|yrs?)[ -]old|y/?o)\b"
_NUMBER = rf"(\d{{1,3}}|(?<![二三四五六七八九a-z])(?:{_IN_WORDS}))"
_AGE = re.compile(
    "|".join(
        [
            rf"""\bage[d"'\s:=(\[*-]{{1,8}}{_NUMBER}\b""",
            rf"\b{_NUMBER}{_YEARS_OLD}",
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
