"""The small linear models that judge a message without a chat model.

Each has two sets of weights. "wording" reads a text's words. "meaning" also reads its embedding,
and is used where there is an embedder that understands the text.
"""

import zlib
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from openher_models.embeddings import LocalEmbedder

Floats = NDArray[np.float32]

_BUCKETS = 2**14


class Features(NamedTuple):
    kind: Literal["wording", "meaning"]  # the weights that apply
    values: Floats


def hashed(words: list[str]) -> Floats:
    """A vector of fixed size that marks the words, their stems and their pairs."""
    grams = {*words, *(word[:5] for word in words), *map(" ".join, pairwise(words))}
    buckets = [zlib.crc32(gram.encode()) % _BUCKETS for gram in grams]
    vector = np.zeros(_BUCKETS, np.float32)
    vector[buckets] = max(len(grams), 1) ** -0.5
    return vector


def join_features(
    wording: Sequence[NDArray[np.floating]],
    text: str,
    embedder: LocalEmbedder | None,
    *,
    embedding_scale: float = 1.0,
) -> Features:
    """Join the `wording` vectors, and the text's embedding if there can be one."""
    if embedder and embedder.understands(text):
        meaning = embedding_scale * embedder.embed(text)
        return Features("meaning", np.concatenate([*wording, meaning], dtype=np.float32))
    return Features("wording", np.concatenate(wording, dtype=np.float32))


class LinearModel:
    def __init__(self, file: Path) -> None:
        with np.load(file) as stored:
            self.weights: dict[str, Floats] = {
                name: stored[name].astype(np.float32) for name in stored
            }

    def predict(self, features: Features) -> Floats:
        return features.values @ self.weights[features.kind]


def save_weights(file: Path, weights: Mapping[str, NDArray[np.floating]]) -> None:
    """Write the file that `LinearModel` reads, at half precision."""
    halved = {name: array.astype(np.float16) for name, array in weights.items()}
    np.savez_compressed(file, allow_pickle=False, **halved)
