"""Sentence embeddings, from a model in this process or from an `/embeddings` server."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Protocol

import httpx
import numpy as np

from openher_models.http import bearer, http_client
from openher_models.local_embeddings import Embedding, OnnxEmbedder
from openher_models.settings import ModelSettings
from openher_runtime.errors import SetupError, Unavailable

_HOSTED_SECONDS = 30
_HOSTED_BATCH = 10  # the most that DashScope takes


class EmbeddingModel(Protocol):
    name: str

    async def embed_all(self, texts: Sequence[str]) -> list[Embedding]:
        """A unit vector for each text."""


class HostedEmbedder:
    def __init__(self, name: str, client: httpx.AsyncClient) -> None:
        self.name = name
        self._client = client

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


@asynccontextmanager
async def open_embedding_model(
    settings: ModelSettings, default: EmbeddingModel | None
) -> AsyncIterator[EmbeddingModel | None]:
    """Open the model that the settings name, hosted or local. With none named, yield `default`."""
    name = settings.embedding_model
    if not settings.embedding_url:
        yield OnnxEmbedder(name) if name else default
        return
    if not name:
        raise SetupError("OPENHER_EMBEDDING_BASE_URL needs OPENHER_EMBEDDING_MODEL as well.")
    key = settings.embedding_key.get_secret_value() if settings.embedding_key else ""
    async with http_client(str(settings.embedding_url).rstrip("/"), bearer(key)) as client:
        yield HostedEmbedder(name, client)
