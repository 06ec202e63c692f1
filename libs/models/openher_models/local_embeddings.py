"""Embedding models that run in this process, on ONNX Runtime. They are thread-safe."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from openher_models.hub import fetch
from openher_runtime.errors import SetupError

Embedding = NDArray[np.float32]

_WEIGHTS = ["onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx"]  # best first
_TOKENIZER = "tokenizer.json"
_MAX_TOKENS = 192
_RECENT_TEXTS = 4096  # enough for the unindexed messages of 200 busy users


class LocalEmbeddingModel(ABC):
    name: str

    def __init__(self) -> None:
        # The reflex and the search both want a message now, and the index some turns on.
        self._recent: LRUCache[str, Embedding] = LRUCache(_RECENT_TEXTS)
        self._lock = threading.Lock()
        self._bulk = ThreadPoolExecutor(1, "embed")

    @abstractmethod
    def _run(self, text: str) -> NDArray[np.float32]:
        """Rows that describe the text. The last is its embedding, at any length."""

    def embed(self, text: str) -> Embedding:
        with self._lock:
            known = self._recent.get(text)
        return self._remember(text, self._run(text)) if known is None else known

    def _remember(self, text: str, rows: NDArray[np.float32]) -> Embedding:
        embedding: Embedding = rows[-1] / np.linalg.norm(rows[-1])
        embedding.flags.writeable = False
        with self._lock:
            self._recent[text] = embedding
        return embedding

    async def embed_all(self, texts: Sequence[str]) -> list[Embedding]:
        with self._lock:
            if all(text in self._recent for text in texts):
                return [self._recent[text] for text in texts]
        pool = self._bulk if len(texts) > 1 else None  # a user waits for a single text
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(pool, lambda: [self.embed(text) for text in texts])


def onnx_session(graph: Path, weights: Mapping[str, NDArray[Any]] | None = None) -> Any:
    """A session on one thread, which reports to nobody. `weights` are those that `graph` lacks."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    if weights:
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(each) for each in weights.values()]
        options.add_external_initializers(list(weights), values)
    slower_fused = ["SkipLayerNormFusion"]  # it costs a fifth of the encoder's time
    return onnxruntime.InferenceSession(graph, options, disabled_optimizers=slower_fused)


class OnnxEmbedder(LocalEmbeddingModel):
    """The operator's own choice of model, which takes mean pooling."""

    def __init__(self, name: str) -> None:
        from tokenizers import Tokenizer, Truncation

        super().__init__()
        weights, vocabulary = _model_files(name)
        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(_MAX_TOKENS)
        self.name = name
        self._tokenizer = tokenizer.compile()
        self._session = onnx_session(weights)
        self._inputs = [each.name for each in self._session.get_inputs()]

    def _run(self, text: str) -> NDArray[np.float32]:
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        wanted = {name: inputs[name] for name in self._inputs}
        means: NDArray[np.float32] = self._session.run(None, wanted)[0].mean(axis=1)
        return means


def _model_files(name: str) -> tuple[Path, Path]:
    """The weights and the tokenizer."""
    for weights in _WEIGHTS:
        folder = fetch(name, [weights, _TOKENIZER])
        if (folder / weights).exists() and (folder / _TOKENIZER).exists():
            return folder / weights, folder / _TOKENIZER
    raise SetupError(f"{name} needs {_TOKENIZER} and ONNX weights, such as {_WEIGHTS[1]}.")
