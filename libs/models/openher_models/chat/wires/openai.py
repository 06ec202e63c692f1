"""Chat Completions, as OpenAI and most others speak it."""

from openher_models.chat.types import ChatRequest
from openher_models.chat.wires import (
    END_OF_STREAM,
    Ending,
    Json,
    Piece,
    Wire,
    system_blocks,
    with_system,
)
from openher_models.http import bearer

_ENDINGS: dict[str, Ending | None] = {
    **dict.fromkeys(["", "none", "null"]),
    **dict.fromkeys(["stop", "eos", "eos_token", "end_turn", "stop_sequence"], "done"),
    **dict.fromkeys(["length", "max_tokens", "model_length"], "truncated"),
    **dict.fromkeys(["content_filter", "sensitive"], "refused"),
}
_THINKING = ("reasoning_content", "reasoning", "reasoning_details")
_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def _read(event: Json) -> Piece:
    if not event.get("choices"):
        return Piece(ending="done" if event is END_OF_STREAM else None)
    choice = event["choices"][0]
    # A server that cannot stream sends the whole message as its one event.
    delta = choice.get("delta") or choice.get("message") or {}
    if delta.get("refusal"):
        return Piece(ending="refused")
    ending = _ENDINGS.get(str(choice.get("finish_reason")).lower(), "broken")
    if ending is None and "delta" not in choice and "message" in choice:
        ending = "done"
    content = delta.get("content") or ""
    is_thinking = any(map(delta.get, _THINKING))
    if isinstance(content, list):
        is_thinking |= any(part.get("type") in ("thinking", "reasoning") for part in content)
        content = "".join(part["text"] for part in content if part.get("type") == "text")
    return Piece(content, ending, is_thinking)


def _body(model: str, request: ChatRequest, parameters: Json) -> Json:
    body = with_system(model, request) | parameters
    messages = body["messages"]
    if "prompt_cache_options" in parameters:
        _add_breakpoints(messages, request)
    if request.photos:
        urls = (f"data:image/jpeg;base64,{photo}" for photo in request.photos)
        photos = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        messages[-1]["content"] = [*photos, {"type": "text", "text": messages[-1]["content"]}]
    return body


def _add_breakpoints(messages: list[Json], request: ChatRequest) -> None:
    """Such a cache matches only at a breakpoint, so the last turn's is marked beside the new one.

    They go on the user's messages, since one on the assistant's is reported to have no effect.
    """
    messages[0]["content"] = system_blocks(request, _BREAKPOINT)
    for message in [each for each in messages[:-1] if each["role"] == "user"][-2:]:
        message["content"] = [{"type": "text", "text": message["content"], **_BREAKPOINT}]


WIRE = Wire("/chat/completions", bearer, _body, _read)
