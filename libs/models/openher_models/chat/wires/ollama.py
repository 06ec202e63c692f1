"""Ollama's own chat API, which unlike its `/v1` can raise the context size."""

from openher_models.chat.types import ChatRequest
from openher_models.chat.wires import Ending, Json, Piece, Wire, with_system
from openher_models.http import bearer


def _read(event: Json) -> Piece:
    message = event.get("message", {})
    ending: Ending | None = None
    if event.get("done"):
        ending = "truncated" if event.get("done_reason") == "length" else "done"
    return Piece(message.get("content") or "", ending, bool(message.get("thinking")))


def _body(model: str, request: ChatRequest, parameters: Json) -> Json:
    body = with_system(model, request) | parameters
    if request.photos:
        body["messages"][-1]["images"] = request.photos
    return body


WIRE = Wire("/api/chat", bearer, _body, _read)
