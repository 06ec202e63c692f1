"""Ollama's own chat API, which unlike its `/v1` can raise the context size."""

from openher_models.chat.types import ChatRequest
from openher_models.chat.wires import Json, Piece, Wire, with_system
from openher_models.http import bearer


def _read(event: Json) -> Piece:
    text = event.get("message", {}).get("content") or ""
    if not event.get("done"):
        return Piece(text)
    return Piece(text, "truncated" if event.get("done_reason") == "length" else "done")


def _body(model: str, request: ChatRequest) -> Json:
    body = with_system(model, request)
    if request.photos:
        body["messages"][-1]["images"] = request.photos
    return body


WIRE = Wire("/api/chat", bearer, _body, _read)
