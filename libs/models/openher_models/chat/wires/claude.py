"""Anthropic's Messages API."""

from openher_models.chat.types import ChatRequest
from openher_models.chat.wires import Ending, Json, Piece, Wire, system_blocks

_CACHED = {"cache_control": {"type": "ephemeral"}}
_ENDINGS: dict[str, Ending] = {
    "end_turn": "done",
    "stop_sequence": "done",
    "max_tokens": "truncated",
    "model_context_window_exceeded": "truncated",
    "refusal": "refused",
    "schema_enforcement_failed": "refused",
}


def _headers(key: str) -> dict[str, str]:
    return {"x-api-key": key, "anthropic-version": "2026-10-21"}


def _body(model: str, request: ChatRequest, parameters: Json) -> Json:
    """Caching is asked for after each part of the system prompt, and after the history."""
    messages: list[Json] = [dict(message) for message in request.messages]
    if len(messages) > 1:
        last_of_history = messages[-2]
        last_of_history["content"] = [
            {"type": "text", "text": last_of_history["content"], **_CACHED}
        ]
    if request.photos:
        sources = (
            {"type": "base64", "media_type": "image/jpeg", "data": p} for p in request.photos
        )
        photos = [{"type": "image", "source": source} for source in sources]
        messages[-1]["content"] = [*photos, {"type": "text", "text": messages[-1]["content"]}]
    system = system_blocks(request, _CACHED)
    return {"model": model, "system": system, "messages": messages, "stream": True} | parameters


def _read(event: Json) -> Piece:
    delta = event.get("delta") or {}
    if delta.get("type") == "text_delta":
        return Piece(delta["text"])
    if delta.get("type") == "thinking_delta":
        return Piece(is_thinking=True)
    if event.get("type") == "message_stop":  # from a server that gave no reason
        return Piece(ending="done")
    reason = delta.get("stop_reason")
    return Piece(ending=_ENDINGS.get(reason, "broken") if reason else None)


WIRE = Wire("/messages", _headers, _body, _read)
