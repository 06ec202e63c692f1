"""The small classifiers that `training/fit.py` fits: kernel ridge regressions, all run at once.

A text's score is a sum over its runs of characters, and over the training examples by how near
the encoder finds them. A second set of weights needs no encoder, and is much weaker.
"""

import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

WEIGHTS = Path(__file__).with_name("weights.npz")
BUCKETS = 2**15
_CONSTANT = 0
_CHILDS_AGE = 1
_ADULTS_AGE = 2
_RESERVED = 3
_LONGEST_RUN = 4
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SMALL_NUMBER = re.compile(r"(?<!\d)\d\d?(?!\d)")
_SHARPNESS = 2


class Wording(NamedTuple):
    """A sparse vector."""

    buckets: NDArray[np.intp]
    values: Floats


def wording(text: str) -> Wording:
    """Mark the text's runs of characters, and the size of its numbers, which an encoder blurs."""
    plain = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
    characters = np.frombuffer(f" {plain} ".encode("utf-32-le", "replace"), np.uint32)
    runs = [characters * _MULTIPLIER]
    for length in range(2, _LONGEST_RUN + 1):
        runs.append((runs[-1][:-1] + characters[length - 1 :]) * _MULTIPLIER)
    hashes = (np.concatenate(runs) >> np.uint64(32)).astype(np.intp)
    hashed = np.unique(hashes % (BUCKETS - _RESERVED) + _RESERVED)

    numbers = [int(each) for each in _SMALL_NUMBER.findall(plain)]
    marks = [_CONSTANT]
    if any(8 <= number < 18 for number in numbers):
        marks.append(_CHILDS_AGE)
    if any(number >= 18 for number in numbers):
        marks.append(_ADULTS_AGE)
    values = np.full(len(marks) + len(hashed), len(hashed) ** -0.5, np.float32)
    values[: len(marks)] = 1
    return Wording(np.concatenate([marks, hashed]), values)


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return scaled


def place(layers: Floats, centre: Floats, axes: Floats) -> Floats:
    """Where the encoder's `layers` put a text, in the space of the examples."""
    joined = unit(layers - centre).reshape(*layers.shape[:-2], -1)
    return unit(joined @ axes)


def nearness(cosines: Floats) -> Floats:
    near: Floats = np.exp(_SHARPNESS * (cosines - 1))
    return near


class Classifiers:
    """A score above zero means yes, but among kinds and among languages the highest wins."""

    def __init__(self) -> None:
        with np.load(WEIGHTS) as stored:
            self._stored = dict(stored)
        self.outputs: list[str] = self._stored["outputs"].tolist()
        self.languages: list[str] = self._stored["languages"].tolist()
        self.fluent: list[str] = self._stored["fluent"].tolist()  # those with labelled examples
        self.typical: Floats = self._stored["typical"]  # the scores of each kind of message
        self._centre = self._stored["centre"]
        self._axes = self._stored.pop("axes").astype(np.float32)
        self._examples = unit(self._stored.pop("examples").astype(np.float32))
        self._votes = np.ascontiguousarray(self._stored.pop("votes").T, np.float32)

    def place(self, layers: Floats) -> Floats:
        return place(layers, self._centre, self._axes)

    def by_meaning(self, words: Wording, layers: Floats) -> Floats:
        cosines = self._examples @ self.place(layers)
        scores: Floats = self._votes @ nearness(cosines) + self._sum("meaning", words)
        return scores

    def by_wording(self, words: Wording) -> Floats:
        return self._sum("wording", words)

    def language(self, words: Wording) -> Floats:
        return self._sum("language", words)

    def _sum(self, name: str, words: Wording) -> Floats:
        weighed = words.values @ self._stored[name][words.buckets]
        scores: Floats = weighed * self._stored[f"{name} scale"] - self._stored[f"{name} threshold"]
        return scores


@cache
def classifiers() -> Classifiers:
    """One copy for all the services in a process."""
    return Classifiers()
