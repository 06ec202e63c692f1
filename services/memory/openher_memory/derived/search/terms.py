"""Splits text into searchable terms, in any script."""

import re
import unicodedata
from itertools import pairwise

from openher_language.scripts import UNSPACED

_UNSPACED_CHARACTER = re.compile(f"([{UNSPACED}])")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_MAX_TERMS = 60
_STEM_LETTERS = 5
_SHORTEST_ROOT = 4
_FILLER = frozenset(
    """a about after again all also am an and any anything are as at be because been before being
    but by can could d did didn do does doesn doing don for from get got had haha has have he hello
    her here hers hey hi him his how i if in into is isn it its just know ll lol m me more much my
    no not now of oh ok okay on or our out re really remember s she should so some something t
    tell than thanks that the their them then there these they think this those to too up us ve
    very was we well were what when where which who whom whose why will with would yeah yes you
    your""".split()  # noqa: SIM905
) | frozenset("的了是我你他她它们在有和就不也都这那吗呢吧啊呀哦嗯哈么什个很还会要好说记得")
_COMMON = frozenset(
    """back bad day days feel feels felt going good great home keep keeps like likes little live
    lives love loves make need nice night one said say see still take thing things time today user
    want way work""".split()  # noqa: SIM905
)
_FILLER_TO_SPACES = {ord(each): " " for each in _FILLER if not each.isascii()}


def spaced(text: str) -> str:
    """The text as it is indexed: in a script with no spaces, each character becomes a word."""
    return _UNSPACED_CHARACTER.sub(r" \1 ", unicodedata.normalize("NFKC", text))


def plain_words(text: str) -> list[str]:
    """Every word, in order and in lower case."""
    plain = spaced(text).casefold()
    if plain.isascii():
        return re.findall("[a-z0-9]+", plain)
    # Marks are part of their words, which `\w` does not know.
    kept = (each if unicodedata.category(each)[0] in "LMN" else " " for each in plain)
    return "".join(kept).split()


def content_words(text: str) -> list[str]:
    """The words that are not filler."""
    return [word for word in plain_words(text) if word not in _FILLER]


def query_terms(text: str, *, is_english: bool) -> list[str]:
    """The words worth looking for, and their pairs, as FTS5 phrases. None can be read as syntax.

    The index knows English endings. In any other language, a word is found by its beginning.
    """
    words = plain_words(text)
    terms = []
    for before, word in pairwise(["", *words]):
        if word in _FILLER:
            continue
        if is_english or len(word) < _SHORTEST_ROOT or word.isdigit():
            terms.append(f'"{word}"')
        else:
            terms.append(f'"{word[: max(min(len(word) - 2, _STEM_LETTERS), _SHORTEST_ROOT)]}"*')
        if before and before not in _FILLER:
            terms.append(f'"{before} {word}"')
    return list(dict.fromkeys(terms))[-_MAX_TERMS:]


def telling_words(text: str) -> list[str]:
    """Words by which two texts are likely to be about the same thing. In Chinese, pairs."""
    plain = unicodedata.normalize("NFKC", text)
    spaced_words = content_words(_UNSPACED_RUN.sub(" ", plain))
    words = [word for word in spaced_words if len(word) > 2 and word not in _COMMON]
    for run in _UNSPACED_RUN.findall(plain.translate(_FILLER_TO_SPACES)):
        words += map(" ".join, pairwise(run))
    return list(dict.fromkeys(words))


def stem(word: str) -> str:
    return word.removesuffix("s")[:_STEM_LETTERS]


def stems_of(text: str) -> set[str]:
    """The stems of its telling words."""
    return {stem(word) for word in telling_words(text)}


def share_a_word(one: str, other: str) -> bool:
    return bool(stems_of(one) & stems_of(other))
