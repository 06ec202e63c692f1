"""The four wire formats. Each says how to ask, and how to read one streamed event."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from openher_models.chat.types import ChatRequest

Json = dict[str, Any]
Ending = Literal["done", "truncated", "refused", "broken"]


class Piece(NamedTuple):
    """What one streamed event adds to the answer."""

    text: str = ""
    ending: Ending | None = None


class Wire(NamedTuple):
    path: str
    headers: Callable[[str], dict[str, str]]  # from the API key
    body: Callable[[str, ChatRequest], Json]  # from the model's name and the request
    read: Callable[[Json], Piece]


def with_system(model: str, request: ChatRequest) -> Json:
    """A request body in which the system prompt is the first message."""
    messages = [{"role": "system", "content": request.system}, *map(dict, request.messages)]
    return {"model": model, "messages": messages, "stream": True}
