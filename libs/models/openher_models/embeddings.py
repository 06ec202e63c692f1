"""Sentence embeddings, from a model in this process or from an `/embeddings` server."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal, Protocol

import httpx
import numpy as np
from cachetools import LRUCache, cachedmethod
from numpy.typing import NDArray

from openher_models.http import bearer, http_client
from openher_models.hub import fetch
from openher_models.settings import ModelSettings
from openher_runtime.errors import SetupError, Unavailable

Embedding = NDArray[np.float32]
Familiarity = Literal["everyday", "rare", "unknown"]

MINILM = "Xenova/all-MiniLM-L6-v2"
_WEIGHTS = ["onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx"]  # best first
_TOKENIZER = "tokenizer.json"
_MAX_TOKENS = 192
_EVERYDAY_WORDS = 8000
_HOSTED_SECONDS = 30
_HOSTED_BATCH = 10  # the most that DashScope takes


class EmbeddingModel(Protocol):
    name: str

    def understands(self, text: str) -> bool: ...

    async def embed_all(self, texts: Sequence[str]) -> list[Embedding]:
        """A unit vector for each text."""


class HostedEmbedder:
    def __init__(self, name: str, client: httpx.AsyncClient) -> None:
        self.name = name
        self._client = client

    def understands(self, text: str) -> bool:
        return True

    async def embed_all(self, texts: Sequence[str]) -> list[Embedding]:
        batches = (texts[at : at + _HOSTED_BATCH] for at in range(0, len(texts), _HOSTED_BATCH))
        return [vector for batch in batches for vector in await self._embed(batch)]

    async def _embed(self, texts: Sequence[str]) -> list[Embedding]:
        body = {"model": self.name, "input": list(texts)}
        async with asyncio.timeout(_HOSTED_SECONDS):
            response = await self._client.post("/embeddings", json=body)
        if not response.is_success:
            raise Unavailable(f"the embedding server answered {response.status_code}")
        rows = sorted(response.json()["data"], key=lambda row: row.get("index", 0))
        vectors = np.array([row["embedding"] for row in rows], np.float32)
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        if len(vectors) != len(texts) or not (np.isfinite(norms) & (norms > 0)).all():
            raise Unavailable("the embedding server's answer is unusable")
        return list(vectors / norms)


def _model_files(name: str) -> tuple[Path, Path]:
    """The weights and the tokenizer."""
    for weights in _WEIGHTS:
        folder = fetch(name, [weights, _TOKENIZER])
        if (folder / weights).exists() and (folder / _TOKENIZER).exists():
            return folder / weights, folder / _TOKENIZER
    raise SetupError(f"{name} needs {_TOKENIZER} and ONNX weights, such as {_WEIGHTS[1]}.")


class LocalEmbedder:
    """An ONNX model in this process. It is thread-safe.

    Texts are embedded singly: in a batch, a quantized model's result depends on the other texts.
    """

    def __init__(self, name: str = MINILM) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        weights, vocabulary = _model_files(name)
        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(_MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        onnxruntime.disable_telemetry_events()

        self.name = name
        self._tokenizer = tokenizer.compile()
        self._session = onnxruntime.InferenceSession(weights, options)
        # Screening, the reflex and the search all want a message now, and the index some turns on.
        self._recent: LRUCache[str, Embedding] = LRUCache(512)
        self._lock = threading.Lock()
        self._bulk = ThreadPoolExecutor(1, "embed")
        self._inputs = [each.name for each in self._session.get_inputs()]

    def understands(self, text: str) -> bool:
        """Whether the model can read it. To an English one, all other scripts look alike."""
        if self.name != MINILM:
            return True
        letters = [character for character in text[:400] if character.isalpha()]
        return 2 * sum(letter < "\u0250" for letter in letters) > len(letters)

    def familiarity(self, word: str) -> Familiarity:
        """How common a word is, by its place in the vocabulary, which has the commonest first."""
        first, *rest = self._tokenizer.encode(word).ids[1:-1] or [0]
        if rest or not self.understands(word):
            return "unknown"
        return "rare" if first > _EVERYDAY_WORDS else "everyday"

    def knows_the_language(self, words: Iterable[str]) -> bool:
        """Whether half of them are everyday words. Most languages share the shortest ones."""
        judged = [self.familiarity(word) for word in {*words} if len(word) > 2]
        return 2 * judged.count("everyday") >= len(judged) > 0

    async def embed_all(self, texts: Sequence[str]) -> list[Embedding]:
        with self._lock:
            if all(text in self._recent for text in texts):
                return [self._recent[text] for text in texts]
        pool = self._bulk if len(texts) > 1 else None  # a user waits for a single text
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(pool, lambda: [self.embed(text) for text in texts])

    @cachedmethod(lambda self: self._recent, lambda _, text: text, lambda self: self._lock)
    def embed(self, text: str) -> Embedding:
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        wanted = {name: inputs[name] for name in self._inputs}
        mean: Embedding = self._session.run(None, wanted)[0][0].mean(axis=0)
        mean /= np.linalg.norm(mean)
        return mean


@asynccontextmanager
async def open_embedding_model(
    settings: ModelSettings, default: LocalEmbedder | None
) -> AsyncIterator[EmbeddingModel | None]:
    """Open the model that the settings name, hosted or local. With none named, yield `default`."""
    name = settings.embedding_model
    if not settings.embedding_url:
        yield LocalEmbedder(name) if name else default
        return
    if not name:
        raise SetupError("OPENHER_EMBEDDING_BASE_URL needs OPENHER_EMBEDDING_MODEL as well.")
    key = settings.embedding_key.get_secret_value() if settings.embedding_key else ""
    async with http_client(str(settings.embedding_url).rstrip("/"), bearer(key)) as client:
        yield HostedEmbedder(name, client)
