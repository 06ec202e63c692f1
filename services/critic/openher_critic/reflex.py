"""Her gut feeling about a message, with no chat model.

One linear map, from a message's words and meaning, gives both the odds of each kind of message
and how this one differs from others of its kind.
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from openher_contracts.messages import clip, size
from openher_critic.cues import cues_in
from openher_language.tokens import tokens
from openher_models.embeddings import LocalEmbedder
from openher_models.features import hashed

Floats = NDArray[np.float32]

WEIGHTS = Path(__file__).with_name("reflex.npz")
_DECISIVENESS = 12


def features(text: str, embedder: LocalEmbedder | None) -> tuple[str, Floats]:
    """Which weights apply to this text, and their input."""
    text = clip(text, 1000)
    words = tokens(text)
    shape = np.array([1, np.log1p(size(text)) / 3], np.float32)
    wording = [shape, hashed(words), np.tanh(cues_in(words))]
    if embedder and embedder.understands(text):
        return "meaning", np.concatenate([*wording, embedder.embed(text)])
    return "wording", np.concatenate(wording)


def odds(votes: Floats) -> Floats:
    weights: Floats = np.exp(_DECISIVENESS * votes)
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


class Reflex:
    def __init__(self, embedder: LocalEmbedder | None) -> None:
        self._embedder = embedder
        with np.load(WEIGHTS) as stored:
            self._weights = {name: stored[name].astype(np.float32) for name in stored}

    def scores(self, text: str) -> list[float]:
        name, inputs = features(text, self._embedder)
        typical = self._weights["typical"]  # the scores of each kind
        votes, difference = np.split(inputs @ self._weights[name], [len(typical)])
        scores: list[float] = (odds(votes) @ typical + difference).tolist()
        return scores
