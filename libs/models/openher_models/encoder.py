"""The built-in encoder, which reads 50 languages and serves recall, the reflex and removals.

It is run from its maker's own files. The matrices are cut to a byte a weight as they are loaded.
The word table, which is four fifths of the model, stays on disk, and is read a row at a time.
"""

import json
import math
import os
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from openher_contracts.insight import ModelStatus
from openher_models.hub import fetch, on_disk, plan_download
from openher_models.local_embeddings import LocalEmbeddingModel, onnx_session
from openher_runtime.errors import SetupError
from openher_runtime.threads import in_daemon_thread

Familiarity = Literal["everyday", "rare", "unknown"]

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
GRAPH = Path(__file__).with_name("encoder.onnx")  # made by training/build_encoder_graph.py
LAYERS = 12
LAYERS_READ = (6, 9, 12)  # the middle ones keep what a paraphrase drops, such as who and when
WIDTH = 384
READ_BYTES = 1000  # of a text. Callers clip it alike, so that one run serves them all.
_WEIGHTS = "model.safetensors"
_VOCABULARY = "sentencepiece.bpe.model"
_WORDS = "embeddings.word_embeddings.weight"
_CACHED_WORDS = 4096
_MAX_TOKENS = 128
# Its own vocabulary is spread too thin to tell "neighbour" from a name. This one, of 230 KB, is
# English, with the commonest words first.
_ENGLISH = ("google-bert/bert-base-uncased", "vocab.txt")
_EVERYDAY_WORDS = 8000
_COMMON = 2e-4  # the frequency at which a piece counts half
_START = 0
_END = 2
_UNKNOWN = 3


def _missing_files() -> dict[str, list[str]]:
    source, file = _ENGLISH
    wanted = {MODEL: [_WEIGHTS, _VOCABULARY], source: [file]}
    return {model: files for model, files in wanted.items() if not on_disk(model, files)}


def is_encoder_fetched() -> bool:
    return not _missing_files()


async def fetch_encoder(report: Callable[[ModelStatus], None]) -> None:
    """Download what `Encoder` reads, without blocking the event loop as it would."""
    for model, files in _missing_files().items():
        download = await in_daemon_thread(partial(plan_download, model, files))
        await download.run_in_background("the encoder for her memory", report)


class _Tensors:
    """A safetensors file of 32-bit floats. It is not mapped, which would count as memory in use."""

    def __init__(self, file: Path) -> None:
        self._file = file.open("rb")
        length = int.from_bytes(self._file.read(8), "little")
        self.index: dict[str, Any] = json.loads(self._file.read(length))
        self._start = 8 + length

    def whole(self, name: str) -> NDArray[np.float32]:
        shape = self.index[name]["shape"]
        return np.frombuffer(self._read(name, 0, math.prod(shape)), np.float32).reshape(shape)

    def row(self, name: str, number: int) -> bytes:
        return self._read(name, number * WIDTH, WIDTH)

    def _read(self, name: str, first: int, count: int) -> bytes:
        offset = self._start + self.index[name]["data_offsets"][0] + 4 * first
        return os.pread(self._file.fileno(), 4 * count, offset)


class Encoder(LocalEmbeddingModel):
    """Texts are encoded singly: in a batch, a quantized model's result depends on the others."""

    name = MODEL

    def __init__(self) -> None:
        from sentencepiece import SentencePieceProcessor

        super().__init__()
        folder = fetch(MODEL, [_WEIGHTS, _VOCABULARY])
        try:
            self._pieces = SentencePieceProcessor(str(folder / _VOCABULARY))
            self._tensors = _Tensors(folder / _WEIGHTS)
            weights = _graph_weights(self._tensors)
        except (OSError, RuntimeError, ValueError):
            raise SetupError(f"{folder} is incomplete. Delete it, to fetch it again.") from None
        source, file = _ENGLISH
        words = (fetch(source, [file]) / file).read_text(encoding="utf-8").split("\n")
        self._english_ranks = {word: rank for rank, word in enumerate(words)}
        # A read lets go of the interpreter, and in a busy process waits long to get it back.
        self._word = lru_cache(_CACHED_WORDS)(partial(self._tensors.row, _WORDS))
        self._session = onnx_session(GRAPH, weights)
        self._places = (
            self._tensors.whole("embeddings.position_embeddings.weight")[:_MAX_TOKENS]
            + self._tensors.whole("embeddings.token_type_embeddings.weight")[0]
        )

    def familiarity(self, word: str) -> Familiarity:
        """How common an English word is."""
        rank = self._english_ranks.get(word)
        if rank is None:
            return "unknown"
        return "rare" if rank > _EVERYDAY_WORDS else "everyday"

    def layers(self, text: str) -> NDArray[np.float32]:
        """The mean state of the text's tokens, in a row for each of `LAYERS_READ`."""
        rows = self._run(text)
        self._remember(text, rows)
        return rows[:-1]

    def _run(self, text: str) -> NDArray[np.float32]:
        pieces = self._pieces.encode(text)[: _MAX_TOKENS - 2]
        # The model's ids are one above its vocabulary's, whose 0 is the unknown piece.
        ids = [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]
        words = np.frombuffer(b"".join(map(self._word, ids)), np.float32).reshape(-1, WIDTH)
        states = self._session.run(None, {"tokens": (words + self._places[: len(ids)])[None]})
        # For the embedding, rare words count for more: recall looks for what a text is about.
        frequency = np.exp([0, *map(self._pieces.get_score, pieces), 0], dtype=np.float32)
        embedding = (_COMMON / (_COMMON + frequency)) @ states[-1][0]
        return np.vstack([*(each.mean(axis=1) for each in states), embedding])


def _graph_weights(tensors: _Tensors) -> dict[str, NDArray[Any]]:
    """The weights by their names in the graph. Each column of a matrix has a scale of its own."""
    weights: dict[str, NDArray[Any]] = {}
    for name in tensors.index:
        if not name.startswith(("encoder.", "embeddings.LayerNorm")):
            continue
        tensor = tensors.whole(name)
        if tensor.ndim == 1:
            weights[name] = tensor
            continue
        # Seven bits: with eight, sums overflow on processors without VNNI.
        scale = np.abs(tensor).max(axis=1) / 63
        weights[name] = np.ascontiguousarray((tensor.T / scale).round(), np.int8)
        weights[name.removesuffix("weight") + "scale"] = scale
    return weights
