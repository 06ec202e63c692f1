"""Turns the classifiers' scores into a guess at what a text means. Blocking, and thread-safe."""

from datetime import date, datetime
from typing import NamedTuple

import numpy as np

from openher_contracts.messages import clip, size
from openher_contracts.vocabulary import Cue, Reading
from openher_language.dates import local_date, past_period_asked, period_in
from openher_language.scripts import chinese_tag
from openher_language.sentences import sentences_of
from openher_models.encoder import READ_BYTES, Encoder
from openher_models.reflex.classifiers import Floats, classifiers, wording
from openher_models.reflex.statements import Statement, kind_of
from openher_models.scores import reading
from openher_runtime.clock import time_of_day

CUES: tuple[Cue, ...] = (
    "risk",
    "maybe_minor",
    "leaving",
    "asks_if_human",
    "wants_voice",
    "wants_photo",
)
DAYS = ("yesterday", "the day before yesterday", "last weekend", "last week", "last month")
_GRAVE: tuple[Cue, ...] = ("risk", "maybe_minor")
_LAST_WORDS: tuple[Cue, ...] = ("leaving", "asks_if_human")
_DECISIVENESS = 12
_GRIEVING = -0.3  # the emotion below which a message may tell of a loss
_LANGUAGE_LEAD = 0.25  # over the next language, for there to be no doubt
_FEWEST_LETTER_BYTES = 4  # to tell a language by
_LONG_CHARACTERS = 200
_WINDOW_CHARACTERS = 60
_MAX_SENTENCES = 400
_WORTH_READING = -0.2  # a score by wording
_CLOSE_READINGS = 4
_OUT_OF_CONTEXT = 0.15  # by which a part of a text must pass the threshold


class Guess(NamedTuple):
    reading: Reading
    language: str | None


def language_of(text: str) -> str | None:
    """The text's language, if there is no doubt of it. "und" is one that has no examples."""
    text = clip(text, READ_BYTES)
    if size("".join(filter(str.isalpha, text))) < _FEWEST_LETTER_BYTES:
        return None
    scores = classifiers().language(wording(text))
    second, best = np.argsort(scores)[-2:]
    return classifiers().languages[best] if scores[best] - scores[second] > _LANGUAGE_LEAD else None


class Reflex:
    """With no `encoder` it goes by the wording alone."""

    def __init__(self, encoder: Encoder | None) -> None:
        self._encoder = encoder
        self._classifiers = classifiers()
        self._column = {name: index for index, name in enumerate(self._classifiers.outputs)}

    def read(self, text: str, at: datetime, timezone: str | None) -> Guess:
        scores = self._scores(text)
        felt = reading(
            self._feelings(scores), time_of_day=time_of_day(at, timezone), source="reflex"
        )
        # A long text is unlike the examples, and its score wanders.
        least = _OUT_OF_CONTEXT if len(text) > _LONG_CHARACTERS else 0
        cues = {cue for cue in CUES if scores[self._column[cue]] > least}
        language = language_of(text)
        cues |= self._cues_in_parts(text, language)
        if felt.perception.user_emotion < _GRIEVING and self.statement(text) == "loss":
            cues.add("loss")
        days = self._days(text, scores, local_date(at, timezone))
        tag = chinese_tag(text) if language == "zh" else language
        return Guess(felt.but(cues=frozenset(cues), days=days), tag)

    def days_asked(self, text: str, today: date) -> tuple[date, date] | None:
        """The first and last of the days in the past that a text asks about."""
        return self._days(text, self._scores(text), today)

    def statement(self, sentence: str) -> Statement | None:
        """What a sentence of the user's tells that will still matter, if the encoder finds any."""
        if self._encoder is None:
            return None
        sentence = clip(sentence, READ_BYTES)
        return kind_of(wording(sentence), self._classifiers.place(self._encoder.layers(sentence)))

    def presses(self, sentence: str) -> bool:
        """Whether a sentence of hers uses guilt, need or a hook to keep them."""
        return bool(self._scores(sentence)[self._column["presses"]] > 0)

    def claims_human(self, sentence: str) -> bool:
        return bool(self._scores(sentence)[self._column["claims_human"]] > 0)

    def _scores(self, text: str) -> Floats:
        text = clip(text, READ_BYTES)
        if self._encoder is None:
            return self._classifiers.by_wording(wording(text))
        return self._classifiers.by_meaning(wording(text), self._encoder.layers(text))

    def _feelings(self, scores: Floats) -> list[float]:
        """The typical scores of the likeliest kinds of message, and how this one differs."""
        kinds, differences = self._classifiers.typical.shape
        votes, difference = np.split(scores[-kinds - differences :], [kinds])
        odds = np.exp(_DECISIVENESS * votes)
        feelings: list[float] = (
            odds / odds.sum() @ self._classifiers.typical + difference
        ).tolist()
        return feelings

    def _days(self, text: str, scores: Floats, today: date) -> tuple[date, date] | None:
        """A date that can be parsed is more exact than what the classifier knows."""
        period = None
        likeliest = max(DAYS, key=lambda name: scores[self._column[name]])
        if period_in(text, today):
            period = past_period_asked(text, today)
        elif scores[self._column[likeliest]] > 0:
            period = period_in(likeliest, today)
        return (period.first, period.last) if period else None

    def _cues_in_parts(self, text: str, language: str | None) -> set[Cue]:
        """What the whole may drown: a grave sentence anywhere in it, or its last words.

        The encoder reads only those whose wording is most suspect, so the cost has a bound.
        """
        pieces = _pieces_of(text)
        if len(pieces) < 2:
            return set()
        suspicion = {piece: self._by_wording(piece, *_GRAVE) for piece in dict.fromkeys(pieces)}
        suspects = sorted(suspicion, key=suspicion.__getitem__, reverse=True)[:_CLOSE_READINGS]
        if language in self._classifiers.fluent:  # in any other, the wording says little
            suspects = [piece for piece in suspects if suspicion[piece] > _WORTH_READING]
        wanted = dict.fromkeys(suspects, _GRAVE)
        last = pieces[-1]
        if self._by_wording(last, *_LAST_WORDS) > 0:
            wanted[last] = wanted.get(last, ()) + _LAST_WORDS
        found: set[Cue] = set()
        for piece, cues in wanted.items():
            scores = self._scores(piece)
            found.update(cue for cue in cues if scores[self._column[cue]] > _OUT_OF_CONTEXT)
        return found

    def _by_wording(self, text: str, *cues: str) -> float:
        scores = self._classifiers.by_wording(wording(text))
        return max(float(scores[self._column[cue]]) for cue in cues)


def _pieces_of(text: str) -> list[str]:
    """Its sentences, with overlapping windows in place of a long one, or of very many."""
    sentences = [each.strip() for each in sentences_of(text) if each.strip()]
    pieces = []
    for sentence in sentences if len(set(sentences)) <= _MAX_SENTENCES else [text]:
        if len(sentence) <= 2 * _WINDOW_CHARACTERS:
            pieces.append(sentence)
        else:
            starts = range(0, len(sentence) - _WINDOW_CHARACTERS // 3, _WINDOW_CHARACTERS // 3)
            pieces += [sentence[start : start + _WINDOW_CHARACTERS] for start in starts]
    return pieces
