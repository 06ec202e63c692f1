"""Looks up phrases in a list of words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple


class Match(NamedTuple):
    word: str  # of a phrase, the first
    label: str | None  # `None` for a word that starts no phrase


class Lexicon:
    """Phrases, each a tuple of tokens, with a label for each."""

    def __init__(self, labels: Mapping[tuple[str, ...], str]) -> None:
        self._labels = labels
        lengths: dict[str, set[int]] = {}
        for phrase in filter(None, labels):
            lengths.setdefault(phrase[0], set()).add(len(phrase))
        self._lengths = {first: sorted(each, reverse=True) for first, each in lengths.items()}

    def scan(self, words: Sequence[str]) -> Iterator[Match]:
        """Yield each phrase and each other word, in order.

        The longest phrase wins, and hides those inside it: "not bad" hides "bad".
        """
        start = 0
        while start < len(words):
            label, length = self._longest_at(words, start)
            yield Match(words[start], label)
            start += length

    def _longest_at(self, words: Sequence[str], start: int) -> tuple[str | None, int]:
        for length in self._lengths.get(words[start], ()):
            if label := self._labels.get(tuple(words[start : start + length])):
                return label, length
        return None, 1
