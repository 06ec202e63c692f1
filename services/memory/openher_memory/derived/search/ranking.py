"""Scores every message of a conversation against a query.

A message is judged with its surroundings: an answer seldom repeats the words of its question, and
what belongs together was mostly said in one sitting, with no long pause. The weights are rounded
from a regression on LoCoMo; docs/benchmarks.md has the method.

Throughout, `matches` has the positions that hold each of the query's terms, `closeness` has each
position's cosine with the query, and `close` is the cosine above which two texts are close.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from openher_language.dates import local_date
from openher_memory.conversation.state import StoredMessage
from openher_memory.derived.search.question import Question
from openher_memory.derived.search.terms import content_words

Array = NDArray[Any]

# What ranking knows of a message. Any change to it has every index built again.
TRAITS = np.dtype(
    [
        ("at", "f8"),  # a Unix time
        ("day", "i4"),  # the user's date, as an ordinal
        ("words", "u2"),  # how many are not filler
        ("users", "?"),  # the user wrote it
        ("asks", "?"),  # it ends in a question mark
        ("dated", "?"),  # it has a word for a time
        ("findable", "?"),
    ]
)
_SITTING_GAP_SECONDS = 3600
_MAX_SCORE_GAP = 7  # by which a hit that is not direct may trail the best that is
_KEPT_FOR_DAYS = 3
_NEARER = 0.2  # of the way from close to the same: a direct fact, where the nearest all come
_DATED = re.compile(
    r"\b(yesterday|last|ago|next|tomorrow|recently|today|weekend|week|month|years?)\b"
    r"|[昨今明前后]天|[上下这]个?[周月]|最近",
    re.IGNORECASE,
)


class Hit(NamedTuple):
    seq: int
    direct: bool  # relevant in itself, and not only through the messages around it


class FactsWanted(NamedTuple):
    limit: int
    but: Collection[int] = ()  # the seqs of those that she has in view already
    however_far: bool = False  # what matters is often not alike, so the nearest come regardless


class _Sittings:
    """Divides messages, given by their times, at each long pause."""

    def __init__(self, times: Array) -> None:
        is_first = np.abs(np.diff(times, prepend=-np.inf)) > _SITTING_GAP_SECONDS
        self.starts = np.flatnonzero(is_first)  # for each sitting, its first position
        self.numbers = np.cumsum(is_first) - 1  # for each message, its sitting

    def neighbours(self, values: Array, offset: int) -> Array:
        """For each message, the value `offset` places on, or 0 if that is not in its sitting."""
        if offset < 0:
            here = slice(-offset, None)
            there = slice(None, offset)
        else:
            here = slice(None, -offset)
            there = slice(offset, None)
        shifted = np.zeros_like(values)
        shifted[here] = np.where(self.numbers[there] == self.numbers[here], values[there], 0)
        return shifted


def traits_of(message: StoredMessage) -> bytes:
    """One record of `TRAITS`."""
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


def rank_facts(
    seqs: Array,
    matches: Sequence[Array],
    closeness: Array | None,
    wanted: FactsWanted,
    *,
    close: float,
) -> list[Hit]:
    """The best of the facts with those `seqs`. A fact has no surroundings to judge."""
    score = np.zeros(len(seqs)) if closeness is None else closeness.copy()
    for positions in matches:
        score[positions] += 0.3 / max(len(positions), 1) ** 0.5
    direct = _is_direct(len(seqs), matches, closeness, close)
    if closeness is None or not wanted.however_far:
        score[~direct] = -np.inf
    else:
        direct = closeness > close + _NEARER * (1 - close)
    score[np.isin(seqs, [*wanted.but])] = -np.inf
    return [Hit(int(seqs[each]), bool(direct[each])) for each in _highest(score, wanted.limit)]


def rank_messages(
    traits: Array,
    matches: Sequence[Array],
    closeness: Array | None,
    question: Question,
    *,
    close: float,
    limit: int,
) -> list[Hit]:
    """The best messages, or none unless one is a direct hit. Position 0 is seq 1."""
    sittings = _Sittings(traits["at"])
    score = _keyword_score(traits, matches, sittings)
    if closeness is not None:
        score += _meaning_score(closeness, sittings)
    score += _trait_score(traits, question, sittings)

    direct = _is_direct(len(traits), matches, closeness, close)
    during = np.zeros(len(traits), bool)
    if question.days:
        first, last = (day.toordinal() for day in question.days)
        days = traits["day"]
        during = (days >= first) & (days <= last)
        around = (days >= first - 1) & (days <= last + 7)  # an event is often told days after
        score[around] += 3
        score[during] += 1
        direct |= during
    direct &= traits["findable"]
    if not direct.any():
        return []

    far_behind = ~direct & (score < score[direct].max() - _MAX_SCORE_GAP)
    score[far_behind | ~traits["findable"]] = -np.inf
    # "What did I say yesterday?" is like nothing that was said, so those days have places kept.
    of_those_days = _highest(np.where(during, score, -np.inf), min(_KEPT_FOR_DAYS, limit))
    best = [*dict.fromkeys([*of_those_days, *_highest(score, limit)])][:limit]
    return [Hit(int(each) + 1, bool(direct[each])) for each in best]


def _highest(score: Array, limit: int) -> Array:
    """The positions of the highest finite scores, in order. Of equal ones, the later is first."""
    best = np.argpartition(-score, min(limit, len(score) - 1))[:limit]
    best = best[score[best] > -np.inf]
    return best[np.lexsort((-best, -score[best]))]


def _is_direct(
    count: int, matches: Sequence[Array], closeness: Array | None, close: float
) -> NDArray[np.bool_]:
    """Whether each is close in meaning, or shares a rare word and is not far off in meaning."""
    has_rare_word = np.zeros(count, bool)
    for positions in matches:
        if len(positions) <= max(4, count / 25):
            has_rare_word[positions] = True
    if closeness is None:
        return has_rare_word
    has_no_vector = closeness == 0
    is_not_far_off = (closeness > close / 3) | has_no_vector
    direct: NDArray[np.bool_] = (closeness > close) | (has_rare_word & is_not_far_off)
    return direct


def _keyword_score(traits: Array, matches: Sequence[Array], sittings: _Sittings) -> Array:
    """BM25, and how much of the query a message's neighbourhood and its sitting each cover."""
    count = len(traits)
    sitting = sittings.numbers
    own = np.zeros(count)
    nearby = np.zeros(count)
    per_sitting = np.zeros(len(sittings.starts))
    total = 1e-9
    for positions in matches:
        if len(positions) == 0:
            continue
        rarity = np.log((count + 1) / (len(positions) + 0.5))
        total += rarity
        own[positions] += rarity
        around = np.clip(positions[:, None] + [-1, 0, 1, 2], 0, count - 1)
        in_same_sitting = sitting[around] == sitting[positions, None]
        nearby[around[in_same_sitting]] += rarity
        per_sitting[sitting[positions]] += rarity
    own /= 1.3 + 0.9 * traits["words"] / max(traits["words"].mean(), 1)
    coverage = (2.75 * nearby + 1.4 * per_sitting[sitting]) / total
    score: Array = 1.3 * own / max(own.max(), 1e-9) + coverage
    return score


def _meaning_score(closeness: Array, sittings: _Sittings) -> Array:
    """How far a message, the best of its sitting and its neighbours stand out in closeness."""
    meaning = (closeness - closeness.mean()) / max(closeness.std(), 0.08)
    best_of_sitting = np.maximum.reduceat(meaning, sittings.starts)[sittings.numbers]
    score: Array = (
        0.5 * meaning
        + 0.4 * best_of_sitting
        + 0.27 * sittings.neighbours(meaning, -1)
        + 0.14 * sittings.neighbours(meaning, -2)
        + 0.09 * sittings.neighbours(meaning, 1)
    )
    return score


def _trait_score(traits: Array, question: Question, sittings: _Sittings) -> Array:
    """How likely each message is to hold such an answer, whatever its words."""
    place_in_sitting = np.arange(len(traits)) - sittings.starts[sittings.numbers]
    score: Array = 1 / (1 + place_in_sitting / 3)  # news comes first
    score += 0.2 * np.log1p(traits["words"])
    score -= np.where(traits["asks"], 0.8, 0)
    score += np.where(traits["dated"], 2.4 if question.asks_when else 0.6, 0)
    if question.about_user is not None:
        score += np.where(traits["users"] == question.about_user, 2.5, 0)
    return score
