"""Splits text into sentences."""

import re

END_MARKS = ".!?。！？؟।"  # for a character class

_SENTENCE = re.compile(r".+?(?:[.!?](?:\s+|\Z)|[。！？؟।\n]+\s*|\Z)", re.DOTALL)
_UP_TO_A_MARK = re.compile(rf"[^{END_MARKS}\n]+[{END_MARKS}]*\s*")
_UP_TO_THE_LAST_MARK = re.compile(rf".*[{END_MARKS}…]", re.DOTALL)


def sentences_of(text: str) -> list[str]:
    """The sentences, which are the text when joined again. "3.5" and "a.com" stay whole."""
    return _SENTENCE.findall(text)


def split_at_end_marks(text: str) -> list[str]:
    """The pieces between end marks and line breaks, each with the marks and spaces after it.

    It is finer than `sentences_of`, for judging each piece alone: "sure...wait" is two. Marks
    that follow no words are dropped.
    """
    return _UP_TO_A_MARK.findall(text)


def is_question(text: str) -> bool:
    return any(mark in text for mark in "?？؟")


def whole_sentences(text: str) -> str:
    """The text without an unfinished last sentence, or all of it if none is finished."""
    found = _UP_TO_THE_LAST_MARK.match(text)
    return found[0] if found else text
