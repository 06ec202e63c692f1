"""Embeddings as an index keeps them: one signed byte for each dimension."""

from collections.abc import Sequence

import numpy as np

from openher_contracts.messages import clip
from openher_memory.derived.search.ranking import Array
from openher_models.embeddings import EmbeddingModel
from openher_models.encoder import READ_BYTES
from openher_models.local_embeddings import Embedding

_SCALE = 127
_SLICE = 256  # vectors: as floats, this many fit the processor's cache


async def embed(model: EmbeddingModel | None, texts: Sequence[str]) -> list[Embedding | None]:
    """A vector for each text, or `None` for one that is empty."""
    if model is None:
        return [None] * len(texts)
    clipped = [clip(text, READ_BYTES) for text in texts]
    readable = [text for text in clipped if text]
    vectors = await model.embed_all(readable) if readable else []
    by_text = dict(zip(readable, vectors, strict=True))
    return [by_text.get(text) for text in clipped]


async def embed_groups(
    model: EmbeddingModel | None, groups: Sequence[Sequence[str]]
) -> list[Embedding | None]:
    """For each group, the direction of the sum of its texts' vectors. No text may be empty."""
    if model is None:
        return [None] * len(groups)
    texts = list(dict.fromkeys(text for group in groups for text in group))
    by_text = dict(zip(texts, await embed(model, texts), strict=True))
    sums = [np.sum(np.array([by_text[text] for text in group]), axis=0) for group in groups]
    return [each / np.linalg.norm(each) for each in sums]


def pack(vector: Embedding) -> bytes:
    return (vector * _SCALE).round().astype(np.int8).tobytes()


def cosines(packed: bytes | bytearray, vector: Embedding) -> Array:
    """The cosine between `vector` and each of the packed vectors, which lie end to end."""
    matrix = np.frombuffer(packed, np.int8).reshape(-1, len(vector))
    query = vector / np.float32(_SCALE)
    slices = [
        matrix[start : start + _SLICE].astype(np.float32) @ query
        for start in range(0, len(matrix), _SLICE)
    ]
    return np.concatenate(slices) if slices else np.zeros(0, np.float32)
