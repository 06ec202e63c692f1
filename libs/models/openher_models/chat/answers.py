"""What holds for any model's stream: no blank or endless answer, and every call counted."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from openher_models.chat.timeouts import StreamTimeout, longest_call
from openher_models.chat.types import Chunk, ModelError, TextChunk, Truncated, Usage
from openher_runtime import metrics

_MAX_CHARACTERS = 100_000


async def checked(
    pieces: AsyncGenerator[str | Usage, None],
    labels: dict[str, str],
    timeout: float,
    deadline: float | None = None,
) -> AsyncGenerator[Chunk, None]:
    """Turn a model's pieces into chunks, and count the call's outcome under `labels`.

    `timeout` is the seconds that the model may be silent, and `deadline` those that the whole
    call may take: by default, `longest_call`. An empty piece breaks a silence.
    """
    length = 0
    is_blank = True
    outcome = "abandoned"
    try:
        async with aclosing(pieces):
            with StreamTimeout(silence=timeout, total=deadline or longest_call()) as limits:
                while (piece := await limits.next_of(pieces)) is not None:
                    if isinstance(piece, Usage):
                        yield piece
                    elif piece:
                        length += len(piece)
                        is_blank = is_blank and piece.isspace()
                        yield TextChunk(piece)
                    if length > _MAX_CHARACTERS:
                        raise Truncated
        if is_blank:
            raise ModelError("model_incomplete", "The model gave a blank answer.")
        outcome = "ok"
    except ModelError as error:
        outcome = error.code
        raise
    finally:
        metrics.MODEL_CALLS.add(1, labels | {"outcome": outcome})
