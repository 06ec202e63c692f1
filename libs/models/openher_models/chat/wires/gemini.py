"""Google's generateContent."""

from openher_models.chat.types import ChatRequest
from openher_models.chat.wires import Ending, Json, Piece, Wire

_ROLES = {"user": "user", "assistant": "model"}
_ENDINGS: dict[str, Ending] = {
    "STOP": "done",
    **dict.fromkeys(["MAX_TOKENS", "CONTINUATION"], "truncated"),
    **dict.fromkeys(["SAFETY", "PROHIBITED_CONTENT", "RECITATION", "BLOCKLIST", "SPII"], "refused"),
    **dict.fromkeys(["ESCALATION", "PUP_LIMITED_DISABLED"], "refused"),
}


def _body(_: str, request: ChatRequest, parameters: Json) -> Json:
    contents: list[Json] = [
        {"role": _ROLES[message["role"]], "parts": [{"text": message["content"]}]}
        for message in request.messages
    ]
    photos = ({"mimeType": "image/jpeg", "data": photo} for photo in request.photos)
    contents[-1]["parts"] += [{"inlineData": photo} for photo in photos]
    system = {"parts": [{"text": request.instructions}]}
    return {"systemInstruction": system, "contents": contents} | parameters


def _read(event: Json) -> Piece:
    if event.get("promptFeedback", {}).get("blockReason"):
        return Piece(ending="refused")
    candidate = (event.get("candidates") or [{}])[0]
    parts = candidate.get("content", {}).get("parts", [])
    text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
    reason = candidate.get("finishReason")
    ending = _ENDINGS.get(reason, "broken") if reason else None
    return Piece(text, ending, bool(event.get("usageMetadata", {}).get("thoughtsTokenCount")))


WIRE = Wire(
    "/models/{model}:streamGenerateContent?alt=sse",
    lambda key: {"x-goog-api-key": key},
    _body,
    _read,
)
