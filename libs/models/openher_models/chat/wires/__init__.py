"""The four wire formats. Each says how to ask, and how to read one streamed event."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from openher_models.chat.types import ChatRequest

Json = dict[str, Any]
Ending = Literal["done", "truncated", "refused", "broken"]

END_OF_STREAM = {"type": "[DONE]"}  # the event for that line, which is no JSON


class Piece(NamedTuple):
    """What one streamed event adds to the answer."""

    text: str = ""
    ending: Ending | None = None
    is_thinking: bool = False  # it also holds some of the model's thinking


class Wire(NamedTuple):
    path: str
    headers: Callable[[str], dict[str, str]]  # from the API key
    body: Callable[[str, ChatRequest, Json], Json]  # from the model's name, and the parameters
    read: Callable[[Json], Piece]


def with_system(model: str, request: ChatRequest) -> Json:
    """A request body in which the system prompt is the first message."""
    messages = [{"role": "system", "content": request.instructions}, *map(dict, request.messages)]
    return {"model": model, "messages": messages, "stream": True}


def system_blocks(request: ChatRequest, mark: Json) -> list[Json]:
    """The system prompt as text blocks, each with the `mark` that asks to cache up to there."""
    texts = [request.system, *(f"\n\n{part}" for part in request.standing)]
    return [{"type": "text", "text": text, **mark} for text in texts]


def merged(into: Json, extra: Json) -> Json:
    """Merge deeply. Under a key that both have, both must have an object."""
    return into | {
        key: merged(into[key], value) if key in into else value for key, value in extra.items()
    }
