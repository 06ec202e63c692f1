"""Turns any provider's error into one of ours."""

import json
import re

from openher_models.chat.providers import Provider
from openher_models.chat.types import Fault, ModelError
from openher_models.chat.wires import Json


def _minimax(*codes: int) -> str:
    """A pattern for MiniMax's codes, which come in `base_resp` or in brackets in a message."""
    return "|".join(rf'"status_code": ?{code}\b|\({code}\)"' for code in codes)


# What an error says counts before its status: a refusal or an unpaid bill can come as any.
_MARKS: list[tuple[Fault, str]] = [
    ("model_refused", r"content_filter|data_?inspection_?failed|new_sensitive|censorship_blocked"),
    ("model_refused", _minimax(1026, 1027)),
    ("model_refused", "flagged_input"),  # OpenRouter's moderation, which comes as a 403
    ("model_busy", "error-code#token-limit"),  # Qwen's limit per minute, called insufficient_quota
    ("model_quota", r"insufficient_quota|credit.balance|arrearage|exceeded_current_quota|PerDay"),
    ("model_quota", f"FreeTierOnly|{_minimax(1008, 2056)}"),
    ("model_auth", f"API_KEY_INVALID|authentication_error|{_minimax(1004, 2049)}"),
    ("model_busy", _minimax(1002)),
    ("model_overflow", "context.(length|size|window)|prompt is too long|range of input length"),
    ("model_overflow", "exceeds the maximum number|exceeded model token limit"),
    ("model_rejected", _minimax(2013)),
]
# Azure lists every category, filtered or not. OpenRouter lists its reasons, and passes on another
# provider's error as a string, in which the quotes are escaped.
_SELF_HARM = re.compile(
    r'self_harm\\*": ?\{[^{}]*filtered\\*": ?true|"reasons": ?\[[^\]]*self[-_]harm', re.IGNORECASE
)
_STATUSES: dict[int, Fault] = {
    401: "model_auth",
    402: "model_quota",
    403: "model_auth",
    404: "model_not_found",
    413: "model_overflow",
    408: "model_unavailable",
    409: "model_unavailable",
    429: "model_busy",
    451: "model_refused",
}
_MESSAGES: dict[Fault, str] = {
    "model_auth": "{title} refused the API key. Check {prefix}_API_KEY.",
    "model_quota": "The account at {title} has no credit or quota left.",
    "model_busy": "{title} is limiting requests. Try again shortly.",
    "model_not_found": "{title} has no model {model}. Check DEFAULT_MODEL and {prefix}_BASE_URL.",
    "model_rejected": "{title} rejected the request. `openher doctor` shows its reason.",
    "model_overflow": "This is too long for {model}. Send less, or give it a larger context.",
    "model_refused": "{title} declined to answer this message. If you need someone to talk to, "
    "findahelpline.com lists free lines everywhere.",
    "model_unavailable": "{title} is not answering properly. Try again shortly.",
    "model_incomplete": "{title} stopped before the reply was finished.",
}


def fault(
    code: Fault, provider: Provider, model: str, detail: str = "", retry_after: float | None = None
) -> ModelError:
    """Make the error for a code, with a message that says what to do about it."""
    message = _MESSAGES[code].format(title=provider.title, prefix=provider.prefix, model=model)
    if code == "model_auth" and provider.china_url:
        message += f" A key from China needs {provider.prefix}_BASE_URL={provider.china_url}."
    return ModelError(
        code,
        re.sub("^the ", "The ", message),
        detail=detail,
        retry_after=retry_after,
        self_harm=code == "model_refused" and bool(_SELF_HARM.search(detail)),
    )


def from_response(
    provider: Provider, model: str, status: int, body: str, retry_after: str = ""
) -> ModelError:
    code = _code_of(status, body)
    if code == "model_busy" and provider.prefix == "ANTHROPIC" and not retry_after:
        code = "model_quota"  # its spend cap
    return fault(code, provider, model, f"HTTP {status}: {body}", _wait_asked(retry_after, body))


def from_event(provider: Provider, model: str, event: Json) -> ModelError | None:
    """The error in a streamed event, if any: they also come inside a 200, at any point."""
    if event.get("error") or (event.get("base_resp") or {}).get("status_code"):
        return from_response(provider, model, 200, json.dumps(event, ensure_ascii=False))
    return None


def _code_of(status: int, body: str) -> Fault:
    for code, mark in _MARKS:
        if re.search(mark, body, re.IGNORECASE):
            return code
    if status in _STATUSES:
        return _STATUSES[status]
    return "model_rejected" if 300 <= status < 500 else "model_unavailable"


def _wait_asked(header: str, body: str) -> float | None:
    """The seconds in a `Retry-After` header, or in Gemini's `retryDelay`."""
    if re.fullmatch(r"\d+\.?\d*", header):
        return float(header)
    if delay := re.search(r'"retryDelay": ?"(\d+\.?\d*)s"', body):
        return float(delay[1])
    return None
