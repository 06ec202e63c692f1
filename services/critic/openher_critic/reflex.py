"""Scores a message with no chat model: her gut feeling about it.

One linear map, from a message's words and meaning, gives both the odds of each kind of message
and how this one differs from others of its kind.
"""

from pathlib import Path

import numpy as np

from openher_contracts.messages import clip, size
from openher_critic.cues import count_cues
from openher_language.tokens import tokens
from openher_models.embeddings import LocalEmbedder
from openher_models.linear import Features, Floats, LinearModel, hashed, join_features

WEIGHTS = Path(__file__).with_name("reflex.npz")
_DECISIVENESS = 12


def features(text: str, embedder: LocalEmbedder | None) -> Features:
    text = clip(text, 1000)
    words = tokens(text)
    bias_and_length = np.array([1, np.log1p(size(text)) / 3], np.float32)
    wording = [bias_and_length, hashed(words), np.tanh(count_cues(words))]
    return join_features(wording, text, embedder)


class Reflex:
    def __init__(self, embedder: LocalEmbedder | None) -> None:
        self._embedder = embedder
        self._model = LinearModel(WEIGHTS)
        self._typical = self._model.weights["typical"]  # the scores of each kind of message

    def scores(self, text: str) -> list[float]:
        predicted = self._model.predict(features(text, self._embedder))
        votes, difference = np.split(predicted, [len(self._typical)])
        scores: list[float] = (_softmax(votes) @ self._typical + difference).tolist()
        return scores


def _softmax(votes: Floats) -> Floats:
    weights: Floats = np.exp(_DECISIVENESS * votes)
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights
