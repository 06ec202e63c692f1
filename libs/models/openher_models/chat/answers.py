"""The rules that hold for any model's stream: no thinking, and no blank or endless answer."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from openher_models.chat.timeouts import StreamTimeout, longest_call
from openher_models.chat.types import Chunk, ModelError, TextChunk, Truncated
from openher_runtime import metrics

_THINKING = re.compile(r"<(think|thinking)>.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
_MAX_CHARACTERS = 100_000


def without_thinking(text: str) -> str:
    """Remove a reasoning model's `<think>` blocks, even one that is not closed yet."""
    return _THINKING.sub("", text)


async def visible(
    pieces: AsyncGenerator[str, None], timeout: float, deadline: float | None = None
) -> AsyncGenerator[Chunk, None]:
    """Turn a model's raw text into chunks with no thinking, and count the call's outcome.

    `timeout` is the seconds that the model may be silent, and `deadline` those that the whole
    call may take: by default, `longest_call`. An empty piece breaks a silence.
    """
    text = ""
    sent = 0
    outcome = "abandoned"
    try:
        async with aclosing(pieces):
            with StreamTimeout(silence=timeout, total=deadline or longest_call()) as limits:
                while (piece := await limits.next_of(pieces)) is not None:
                    text += piece
                    if fresh := _safe_to_show(text)[sent:]:
                        sent += len(fresh)
                        yield TextChunk(fresh)
                    if len(text) > _MAX_CHARACTERS:
                        raise Truncated
        answer = without_thinking(text)
        if not answer.strip():
            raise ModelError("model_incomplete", "The model gave a blank answer.")
        if held_back := answer[sent:]:
            yield TextChunk(held_back)
        outcome = "ok"
    except ModelError as error:
        outcome = error.code
        raise
    finally:
        metrics.MODEL_CALLS.add(1, {"outcome": outcome})


def _safe_to_show(text: str) -> str:
    """The text so far, without thinking or a tail that may yet become a thinking tag."""
    shown = without_thinking(text)
    before, bracket, tail = shown.rpartition("<")
    return before if bracket and "thinking".startswith(tail.lower()) else shown
