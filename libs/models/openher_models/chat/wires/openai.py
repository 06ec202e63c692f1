"""Chat Completions, as OpenAI and most others speak it."""

from openher_models.chat.types import ChatRequest
from openher_models.chat.wires import Ending, Json, Piece, Wire, with_system
from openher_models.http import bearer

_ENDINGS: dict[str, Ending] = {
    **dict.fromkeys(["stop", "eos", "eos_token", "end_turn", "stop_sequence"], "done"),
    **dict.fromkeys(["length", "max_tokens", "model_length"], "truncated"),
    **dict.fromkeys(["content_filter", "sensitive"], "refused"),
}


def _read(event: Json) -> Piece:
    if not event.get("choices"):
        return Piece()
    choice = event["choices"][0]
    # A server that cannot stream sends the whole message as its one event.
    delta = choice.get("delta") or choice.get("message") or {}
    if delta.get("refusal"):
        return Piece(ending="refused")
    reason = choice.get("finish_reason")
    return Piece(delta.get("content") or "", _ENDINGS.get(reason, "broken") if reason else None)


def _body(model: str, request: ChatRequest) -> Json:
    body = with_system(model, request)
    if request.photos:
        last = body["messages"][-1]
        urls = (f"data:image/jpeg;base64,{photo}" for photo in request.photos)
        photos = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        last["content"] = [*photos, {"type": "text", "text": last["content"]}]
    return body


WIRE = Wire("/chat/completions", bearer, _body, _read)
