"""A model whose server must be asked for its name, but was away at the start."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

from openher_contracts.insight import ModelStatus
from openher_models.chat.capabilities import Capabilities
from openher_models.chat.types import ChatModel, ChatRequest, Chunk, ModelError
from openher_runtime.errors import SetupError


class AwaitedModel:
    """Each call tries to open it, and fails as in an outage until that works."""

    status = ModelStatus()

    def __init__(self, title: str, open_model: Callable[[], Awaitable[ChatModel]]) -> None:
        self._title = title
        self._open_model = open_model
        self._opening = asyncio.Lock()
        self._model: ChatModel | None = None

    @property
    def name(self) -> str:
        return self._model.name if self._model else self._title

    @property
    def label(self) -> str:
        return self._model.label if self._model else f"a model from {self._title}"

    @property
    def can(self) -> Capabilities:
        return self._model.can if self._model else Capabilities()

    async def stream(self, request: ChatRequest) -> AsyncGenerator[Chunk, None]:
        async with self._opening:
            try:
                self._model = self._model or await self._open_model()
            except SetupError as error:
                raise ModelError("model_unavailable", str(error)) from None
        async with aclosing(self._model.stream(request)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def close(self) -> None:
        if self._model:
            await self._model.close()
