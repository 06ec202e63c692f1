"""The rules that hold for any model's stream: no thinking, no blank or endless answer."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from openher_models.chat.types import ModelError, Truncated
from openher_models.watchdog import Watchdog, longest_call
from openher_runtime import metrics

_THINKING = re.compile(r"<(think|thinking)>.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
_MAX_CHARACTERS = 100_000


def without_thinking(text: str) -> str:
    return _THINKING.sub("", text)


def _safe_to_show(text: str) -> str:
    """What is safe to show so far: a tail that may become a thinking tag is held back."""
    shown = without_thinking(text)
    before, bracket, tail = shown.rpartition("<")
    return before if bracket and "thinking".startswith(tail.lower()) else shown


async def visible(
    pieces: AsyncGenerator[str, None], timeout: float, deadline: float | None = None
) -> AsyncGenerator[str, None]:
    """The answer without any thinking. Every chat model's stream passes through here.

    `timeout` is the seconds that the model may be silent, and `deadline` those that the whole
    call may take: by default, `longest_call`.
    """
    watchdog = Watchdog(silence=timeout, total=deadline or longest_call())
    outcome = "abandoned"
    try:
        async with aclosing(_checked(pieces, watchdog)) as checked:
            async for piece in checked:
                yield piece
        outcome = "ok"
    except ModelError as error:
        outcome = error.code
        raise
    finally:
        metrics.MODEL_CALLS.add(1, {"outcome": outcome})


async def _checked(
    pieces: AsyncGenerator[str, None], watchdog: Watchdog
) -> AsyncGenerator[str, None]:
    text = ""
    sent = 0
    async with aclosing(pieces):
        with watchdog:
            while (piece := await watchdog.next_of(pieces)) is not None:
                text += piece
                if fresh := _safe_to_show(text)[sent:]:
                    sent += len(fresh)
                    yield fresh
                if len(text) > _MAX_CHARACTERS:
                    raise Truncated
    answer = without_thinking(text)
    if not answer.strip():
        raise ModelError("model_incomplete", "The model gave a blank answer.")
    if answer[sent:]:
        yield answer[sent:]
