"""A chat model that is set up in the background, and says meanwhile how far it is."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

import structlog

from openher_contracts.insight import ModelStatus
from openher_models.chat.capabilities import LOCAL
from openher_models.chat.readiness import Report
from openher_models.chat.types import ChatModel, ChatRequest, Chunk, ModelError
from openher_models.disk_space import NoRoom
from openher_models.hub import HubUnreachable
from openher_runtime.errors import SetupError
from openher_runtime.logs import describe

RETRY_SECONDS = 15.0
_OTHER_WAYS = "A provider's key in .env, or Ollama, needs no local model."

log = structlog.get_logger()


class BackgroundModel:
    """Stands in for the model that `set_up` returns, from the moment that it is made.

    `set_up` reports each step. It is called again after a failure of the network or a full disk.
    """

    name = "local"
    can = LOCAL

    def __init__(
        self,
        set_up: Callable[[Report], Awaitable[ChatModel]],
        label: Callable[[], str],
        status: ModelStatus,
    ) -> None:
        self._label = label
        self._status = status
        self._model: ChatModel | None = None
        self._task = asyncio.create_task(self._keep_trying(set_up))

    @property
    def label(self) -> str:
        return self._label()

    @property
    def status(self) -> ModelStatus:
        return self._model.status if self._model else self._status

    async def stream(self, request: ChatRequest) -> AsyncGenerator[Chunk, None]:
        if self.status.state == "loading":  # seconds, not minutes, and the last step
            await asyncio.wait([self._task])
        if self._model is None:
            raise _not_ready(self._status)
        async with aclosing(self._model.stream(request)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        if self._model:
            await self._model.close()

    async def _keep_trying(self, set_up: Callable[[Report], Awaitable[ChatModel]]) -> None:
        while self._model is None:
            try:
                self._model = await set_up(self._report)
            except (HubUnreachable, NoRoom) as error:
                self._fail(f"{error} While OpenHer runs, it tries again by itself.")
                await asyncio.sleep(RETRY_SECONDS)
            except SetupError as error:
                return self._fail(str(error))
            except OSError as error:
                cause = f"{error.strerror or error}: {error.filename or ''}".removesuffix(": ")
                return self._fail(f"The local model could not be set up ({cause}).")
            except Exception as error:
                log.exception("the local model's set-up broke")
                return self._fail(f"The local model could not be set up ({describe(error)}).")

    def _report(self, status: ModelStatus) -> None:
        self._status = status

    def _fail(self, cause: str) -> None:
        self._status = ModelStatus(state="failed", message=f"{cause} {_OTHER_WAYS}")


def _not_ready(status: ModelStatus) -> ModelError:
    if status.state == "failed":
        return ModelError("model_unavailable", status.message)
    promise = "Your message is kept, and she answers it as soon as she can."
    return ModelError("model_loading", f"Her model is not ready yet. {status.message} {promise}")
