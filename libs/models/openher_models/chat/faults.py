"""Turns any provider's error into one of ours."""

import json
import re

import httpx

from openher_models.chat.providers import Provider
from openher_models.chat.types import Fault, ModelError
from openher_models.chat.wires import Json

_MAX_ERROR_BYTES = 4000
WEB_PAGE = "a web page"  # as the detail of an answer that was one


def _minimax(*codes: int) -> str:
    """A pattern for MiniMax's codes, which come in `base_resp` or in brackets in a message."""
    return "|".join(rf'"status_code": ?{code}\b|\({code}\)"' for code in codes)


_REGION = "unsupported_country|location is not supported"
# What an error says counts before its status: a refusal or an unpaid bill can come as any.
_MARKS: list[tuple[Fault, str]] = [
    ("model_refused", r"content_filter|data_?inspection_?failed|new_sensitive|censorship_blocked"),
    ("model_refused", "moderation_blocked|IMAGE_SAFETY|PROHIBITED_CONTENT"),  # of pictures
    ("model_refused", _minimax(1026, 1027)),
    ("model_refused", "flagged_input|input was flagged"),  # OpenRouter's moderation, as a 403
    ("model_busy", "error-code#token-limit"),  # Qwen's limit per minute, called insufficient_quota
    ("model_quota", r"insufficient_quota|credit.balance|arrearage|exceeded_current_quota|PerDay"),
    ("model_quota", r"insufficient.{0,12}(balance|credits)|balance.{0,12}insufficient|余额不足"),
    ("model_quota", f"FreeTierOnly|{_minimax(1008, 2056)}"),
    ("model_auth", f"API_KEY_INVALID|authentication_error|{_minimax(1004, 2049)}"),
    ("model_auth", _REGION),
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
_CATEGORY = re.compile(r'"stop_details": ?\{[^{}]*"category": ?"([a-z_]{1,30})"')  # Claude's
_STATUSES: dict[int, Fault] = {
    401: "model_auth",
    402: "model_quota",
    403: "model_auth",
    404: "model_not_found",
    413: "model_overflow",
    407: "model_unavailable",
    408: "model_unavailable",
    409: "model_unavailable",
    429: "model_busy",
    451: "model_refused",
}
_MESSAGES: dict[Fault, str] = {
    "model_auth": "{title} refused the API key. Check {prefix}_API_KEY.",
    "model_quota": "The account at {title} has no credit or quota left.",
    "model_busy": "{title} is limiting requests. Try again shortly.",
    "model_not_found": "{title} has no model {model}. Check {named_by} and {prefix}_BASE_URL.",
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
    message = _wording(code, provider, detail).format(model=model, **_names_of(provider))
    return ModelError(
        code,
        re.sub("^the ", "The ", message),
        detail=detail,
        retry_after=retry_after,
        category=_category_of(detail) if code == "model_refused" else "",
    )


def refusal(provider: Provider, model: str, event: Json) -> ModelError:
    return fault("model_refused", provider, model, json.dumps(event, ensure_ascii=False))


def only_thought(model: str) -> ModelError:
    return ModelError(
        "model_incomplete",
        f"{model} spent all its tokens on thinking, and none of the known switches stops that. "
        "Turn thinking off at its server, or choose another model.",
    )


async def in_response(provider: Provider, model: str, response: httpx.Response) -> ModelError:
    retry_after = response.headers.get("retry-after", "")
    body = await error_body(response)
    return _from_response(provider, model, response.status_code, body, retry_after)


async def error_body(response: httpx.Response) -> str:
    """The start of an error's body."""
    body = b""
    async for received in response.aiter_bytes():
        body += received
        if len(body) > _MAX_ERROR_BYTES:
            break
    return body[:_MAX_ERROR_BYTES].decode(errors="replace")


def _wording(code: Fault, provider: Provider, detail: str) -> str:
    if code == "model_auth" and re.search(_REGION, detail):
        return "{title} does not serve the country that this server is in."
    if code == "model_auth" and detail.startswith("HTTP 403") and "API_KEY" not in detail:
        return (
            "{title} does not allow this request. The account's balance or region, or the rights "
            "of {prefix}_API_KEY, may be why. `openher doctor` shows its reason."
        )
    if code == "model_auth" and provider.china_url:
        return _MESSAGES[code] + " A key from China needs {prefix}_BASE_URL={china_url}."
    hint = " That usually ends in /v1." if provider.prefix == "OPENAI" else ""
    if code == "model_not_found":
        return _MESSAGES[code] + hint
    if detail == WEB_PAGE and not provider.proxy:
        return "{title} answered with a web page. Check {prefix}_BASE_URL." + hint
    if code == "model_unavailable" and provider.proxy:
        return "{title} is not answering through the proxy in {proxy}. Check that, or NO_PROXY."
    return _MESSAGES[code]


def _names_of(provider: Provider) -> dict[str, str]:
    fields = ("title", "prefix", "named_by", "china_url", "proxy")
    return {name: getattr(provider, name) for name in fields}


def _category_of(detail: str) -> str:
    if _SELF_HARM.search(detail):
        return "self_harm"
    return found[1] if (found := _CATEGORY.search(detail)) else ""


def _from_response(
    provider: Provider, model: str, status: int, body: str, retry_after: str = ""
) -> ModelError:
    code = code_of(status, body)
    if code == "model_busy" and provider.title == "Claude" and not retry_after:
        code = "model_quota"  # its spend cap
    return fault(code, provider, model, f"HTTP {status}: {body}", _wait_asked(retry_after, body))


def from_event(provider: Provider, model: str, event: Json) -> ModelError | None:
    """The error in a streamed event, if any: they also come inside a 200, at any point."""
    if event.get("error") or (event.get("base_resp") or {}).get("status_code"):
        return _from_response(provider, model, 200, json.dumps(event, ensure_ascii=False))
    return None


def code_of(status: int, body: str) -> Fault:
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
