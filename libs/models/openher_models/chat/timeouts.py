"""Ends a model call that has been silent, or has gone on, for too long."""

import asyncio
from collections.abc import AsyncIterator
from functools import cache
from typing import Self, TypeVar

from openher_models.chat.types import ModelError
from openher_runtime.settings import Settings, load

T = TypeVar("T")


@cache
def longest_call() -> float:
    """The seconds that any call to a chat model may take, with its retries."""
    return load(Settings).turn_timeout


class StreamTimeout:
    """Limits how long a stream may be silent, and how long it may last.

    Time is counted in ticks, so that a pause of this process is not held against the model. Unlike
    `openher_runtime.tasks.Watchdog` it needs no task, which a generator could not safely own, and
    which every call would pay for.
    """

    def __init__(self, *, silence: float, total: float) -> None:
        self._silence = silence
        self._total = total
        self._step = min(silence / 10, total / 10, 1.0)
        self._silent_for = 0.0
        self._running_for = 0.0
        self._waiting: asyncio.Timeout | None = None

    def __enter__(self) -> Self:
        self._timer = asyncio.get_running_loop().call_later(self._step, self._tick)
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()

    async def next_of(self, pieces: AsyncIterator[T]) -> T | None:
        """The next piece, or `None` at the end. Past a limit it raises `ModelError`."""
        self._silent_for = 0.0
        if not self._is_overdue():
            try:
                async with asyncio.timeout(None) as self._waiting:
                    return await anext(pieces, None)
            except TimeoutError:
                pass
            finally:
                self._waiting = None
        if self._running_for > self._total:
            message = f"The model had not finished after {self._total:g} seconds."
        else:
            message = f"The model was silent for {self._silence:g} seconds."
        raise ModelError("model_timeout", message)

    def _is_overdue(self) -> bool:
        return self._silent_for > self._silence or self._running_for > self._total

    def _tick(self) -> None:
        self._silent_for += self._step
        self._running_for += self._step
        if self._waiting and not self._waiting.expired() and self._is_overdue():
            self._waiting.reschedule(0)
        self._timer = asyncio.get_running_loop().call_later(self._step, self._tick)
