"""The four wire formats. Each says how to ask, and how to read one streamed event."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from openher_models.chat.types import ChatRequest

Json = dict[str, Any]
Ending = Literal["done", "truncated", "refused", "broken"]


class Piece(NamedTuple):
    text: str = ""
    ending: Ending | None = None


class Wire(NamedTuple):
    path: str
    headers: Callable[[str], dict[str, str]]
    body: Callable[[str, ChatRequest], Json]
    read: Callable[[Json], Piece]


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def with_system(model: str, request: ChatRequest) -> Json:
    messages = [{"role": "system", "content": request.system}, *map(dict, request.messages)]
    return {"model": model, "messages": messages, "stream": True}
