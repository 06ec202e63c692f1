"""Waits for a model that is still being set up, for commands that can do nothing without it."""

import asyncio
from collections.abc import Awaitable, Callable

from openher_contracts.insight import ModelStatus
from openher_models.chat.types import ChatModel
from openher_runtime.errors import SetupError

Report = Callable[[ModelStatus], None]

POLL_SECONDS = 0.2
_SETTING_UP = ("downloading", "preparing", "loading")


async def until_ready(model: ChatModel, report: Report = lambda _: None) -> None:
    """Return once the model can be called, or raise `SetupError` if its set-up fails.

    A resting model can be called: only a call shows whether its provider is back.
    """

    async def read() -> ModelStatus:
        return model.status

    await until_set_up(read, report)


async def until_set_up(read: Callable[[], Awaitable[ModelStatus]], report: Report) -> None:
    """As `until_ready`, for a status that must be asked for. `report` hears of each step."""
    while (status := await read()).state in _SETTING_UP:
        report(status)
        await asyncio.sleep(POLL_SECONDS)
    if status.state == "failed":
        raise SetupError(status.message)
