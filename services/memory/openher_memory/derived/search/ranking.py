"""Scores every message of a conversation against a query.

A message is judged with its surroundings: an answer seldom repeats the words of its question, and
what belongs together was mostly said in one sitting. The weights are rounded from a regression on
LoCoMo; docs/benchmarks.md has the method.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from openher_language.dates import local_date
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.search.question import Question
from openher_memory.derived.search.terms import content_words

Array = NDArray[Any]

TRAITS = np.dtype(
    [
        ("at", "f8"),
        ("day", "i4"),
        ("words", "u2"),
        ("users", "?"),
        ("asks", "?"),
        ("dated", "?"),
        ("findable", "?"),
    ]
)
_A_SITTING = 3600
_DATED = re.compile(
    r"\b(yesterday|last|ago|next|tomorrow|recently|today|weekend|week|month|years?)\b"
    r"|[昨今明前后]天|[上下这]个?[周月]|最近",
    re.IGNORECASE,
)


class Hit(NamedTuple):
    seq: int
    direct: bool  # relevant in itself, and not only by its company


def traits_of(message: StoredMessage) -> bytes:
    words = len(content_words(message.text))
    traits = (
        message.at.timestamp(),
        local_date(message.at, message.timezone).toordinal(),
        min(words, 2**15),
        message.role == "user",
        message.text.rstrip().endswith(("?", "？")),
        bool(_DATED.search(message.text)),
        message.kept and message.role != "notice" and words > 0,
    )
    return np.array(traits, TRAITS).tobytes()


def _is_direct(
    count: int, matches: Sequence[Array], closeness: Array | None, close: float
) -> NDArray[np.bool_]:
    """Close in meaning, or sharing a rare word without being far off in meaning."""
    rare = np.zeros(count, bool)
    for rows in matches:
        rare[rows] |= len(rows) <= max(4, count / 25)
    if closeness is None:
        return rare
    direct: NDArray[np.bool_] = (closeness > close) | rare & (
        (closeness > close / 2) | (closeness == 0)
    )
    return direct


def rank_facts(
    count: int, matches: Sequence[Array], closeness: Array | None, close: float
) -> Array:
    """The relevant ones, best first. A fact stands alone, so it has no surroundings to judge."""
    score = np.zeros(count) if closeness is None else closeness.copy()
    for rows in matches:
        score[rows] += 0.3 / max(len(rows), 1) ** 0.5
    direct = np.flatnonzero(_is_direct(count, matches, closeness, close))
    return direct[np.argsort(-score[direct])]


def rank(
    traits: Array,
    matches: Sequence[Array],
    closeness: Array | None,
    question: Question,
    *,
    close: float,
    limit: int,
) -> list[Hit]:
    """Row 0 is seq 1. `matches` has the rows that hold each term, and `closeness` the cosines."""
    count = len(traits)
    new_sitting = np.abs(np.diff(traits["at"], prepend=-np.inf)) > _A_SITTING
    starts, sitting = np.flatnonzero(new_sitting), np.cumsum(new_sitting) - 1

    def shifted(values: Array, by: int) -> Array:
        """The value of the message `by` places earlier, in the same sitting."""
        here, there = (np.s_[by:], np.s_[:-by]) if by > 0 else (np.s_[:by], np.s_[-by:])
        shift = np.zeros_like(values)
        shift[here] = values[there] * (sitting[there] == sitting[here])
        return shift

    score = _keywords(traits, matches, sitting)
    if closeness is not None:
        meaning = (closeness - closeness.mean()) / max(closeness.std(), 0.08)
        score += 0.5 * meaning + 0.4 * np.maximum.reduceat(meaning, starts)[sitting]
        score += (
            0.27 * shifted(meaning, 1) + 0.14 * shifted(meaning, 2) + 0.09 * shifted(meaning, -1)
        )
    score += 0.2 * np.log1p(traits["words"]) - 0.8 * traits["asks"]
    score += 1 / (1 + (np.arange(count) - starts[sitting]) / 3)  # news comes first
    score += (2.4 if question.asks_when else 0.6) * traits["dated"]
    if question.about_user is not None:
        score += 2.5 * (traits["users"] == question.about_user)

    direct = _is_direct(count, matches, closeness, close)
    if question.period:
        first, last = (day.toordinal() for day in question.period)
        during = (traits["day"] >= first) & (traits["day"] <= last)
        # What happened is often told in the days after.
        score += 3 * ((traits["day"] >= first - 1) & (traits["day"] <= last + 7)) + during
        direct |= during
    direct &= traits["findable"]
    if not direct.any():
        return []
    score[~traits["findable"] | ~direct & (score < score[direct].max() - 7)] = -np.inf
    best = np.argpartition(-score, min(limit, count - 1))[:limit]
    best = best[np.lexsort((-best, -score[best]))]
    return [Hit(int(row) + 1, bool(direct[row])) for row in best if score[row] > -np.inf]


def _keywords(traits: Array, matches: Sequence[Array], sitting: Array) -> Array:
    """BM25, and how much of the query a message's neighbourhood and its sitting each cover."""
    count = len(traits)
    own, nearby, per_sitting = np.zeros(count), np.zeros(count), np.zeros(sitting[-1] + 1)
    total = 1e-9
    for rows in (rows for rows in matches if len(rows)):
        rarity = np.log((count + 1) / (len(rows) + 0.5))
        total += rarity
        own[rows] += rarity
        around = np.clip(rows[:, None] + [-1, 0, 1, 2], 0, count - 1)
        nearby[around[sitting[around] == sitting[rows, None]]] += rarity
        per_sitting[sitting[rows]] += rarity
    own /= 1.3 + 0.9 * traits["words"] / max(traits["words"].mean(), 1)
    score: Array = (
        1.3 * own / max(own.max(), 1e-9) + (2.75 * nearby + 1.4 * per_sitting[sitting]) / total
    )
    return score
