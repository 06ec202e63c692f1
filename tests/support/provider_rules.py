"""What each provider is documented to reject. The stand-in server rejects it too."""

import json
from itertools import pairwise

KEY = "test-key-123"
COMMON = {"model", "messages", "stream"}
ALLOWED = {
    "openai": {"max_completion_tokens", "reasoning_effort", "temperature", "response_format"},
    "dashscope": {"max_tokens", "enable_thinking", "temperature", "response_format"},
    "minimax": {"max_completion_tokens", "thinking", "reasoning_split", "temperature"},
    "moonshot": {"max_completion_tokens", "thinking", "reasoning_effort", "response_format"},
    "stepfun": {"max_tokens", "reasoning_effort", "temperature", "response_format"},
    "compatible": {"max_tokens", "chat_template_kwargs", "temperature", "response_format"},
    "strict": {"max_completion_tokens"},
    "claude": {"max_tokens", "system", "thinking", "output_config"},
    "ollama": {"options", "think", "format", "keep_alive"},
}
ALLOWED["openai"] |= {"prompt_cache_key", "prompt_cache_options"}
# Like most gateways, this one takes any field, and ignores those that it does not know.
ALLOWED["lenient"] = {"reasoning", *(name for names in ALLOWED.values() for name in names)}
for billed in ("openai", "dashscope", "minimax", "compatible"):
    ALLOWED[billed].add("stream_options")
PATHS = {"claude": "/v1/messages", "ollama": "/api/chat"}


def has_key(provider, headers):
    name = {"gemini": "x-goog-api-key", "claude": "x-api-key"}.get(provider)
    expected = headers.get(name) == KEY if name else headers.get("Authorization") == f"Bearer {KEY}"
    return expected or provider == "ollama"


def broken_rule(provider, request, body):
    rules = gemini(request, body) if provider == "gemini" else chat(provider, request, body)
    return next((complaint for holds, complaint in rules if not holds), None)


def alternating(roles):
    return roles[0] == roles[-1] == "user" and all(a != b for a, b in pairwise(roles))


def gemini(request, body):
    config, roles = body["generationConfig"], [turn["role"] for turn in body["contents"]]
    level = config.get("thinkingConfig", {}).get("thinkingLevel")
    yield request.path_qs.endswith(":streamGenerateContent?alt=sse"), "wrong path"
    yield alternating(roles) and set(roles) <= {"user", "model"}, "wrong roles"
    yield set(body) == {"systemInstruction", "contents", "generationConfig"}, "unknown field"
    yield "temperature" not in config and "maxOutputTokens" in config, "wrong generationConfig"
    yield level != "minimal" or "3.7" not in request.path, "Thinking level MINIMAL is not supported"
    yield ("responseJsonSchema" in config) == ("responseMimeType" in config), "wrong MIME type"


def chat(provider, request, body):
    model, roles = body["model"], [message["role"] for message in body["messages"]]
    effort, thinking = body.get("reasoning_effort"), body.get("thinking", {}).get("type")
    form = body.get("response_format", {})
    yield request.path == f"/{provider}{PATHS.get(provider, '/v1/chat/completions')}", "wrong path"
    yield provider != "strict" or "max_tokens" not in body, "use max_completion_tokens"
    for name in body:
        yield name in COMMON | ALLOWED[provider], f"Unsupported parameter: {name}"
    yield all(message["content"] for message in body["messages"]), "empty content"
    yield provider == "claude" or roles.pop(0) == "system", "no leading system message"
    yield alternating(roles), "wrong roles"
    if form.get("type") == "json_object":
        yield "JSON" in json.dumps(body["messages"]), "the prompt must mention it"
    if schema := form.get("json_schema", {}).get("schema"):
        yield schema["additionalProperties"] is False, "open object"
        yield set(schema["required"]) == set(schema["properties"]), "optional property"
        yield provider not in ("dashscope", "stepfun"), "unsupported type"
    match provider:
        case "openai":
            yield effort != "none" or "gpt-6" not in model, "reasoning_effort does not take 'none'"
            yield not (effort and model.startswith("gpt-4")), "Unknown: reasoning_effort"
            yield "temperature" not in body or effort == "none" or "gpt-4" in model, "temperature"
            is_new = "gpt-6" in model
            yield is_new or "prompt_cache_options" not in body, "Unknown: prompt_cache_options"
        case "claude":
            yield json.dumps(body).count('"cache_control"') <= 4, "too many cache_control blocks"
            yield request.headers.get("anthropic-version") == "2026-10-21", "wrong version"
            yield "max_tokens" in body, "max_tokens is required"
            takes = "between_tools" if "sonnet-5-5" in model else "disabled" * ("opus" not in model)
            yield thinking in (None, takes), "this thinking type is not supported"
        case "dashscope":
            yield body.get("enable_thinking") is False, "it would think"
            yield 0 <= body.get("temperature", 0) < 2, "out of range"
        case "minimax":
            yield body.get("reasoning_split") is True, "thoughts would land in the content"
            yield "stream_options" in body, "its usage would be null"
            yield (thinking == "disabled") == (model == "MiniMax-M3"), "wrong switch"
        case "moonshot":
            yield (
                (effort, thinking) == (("low", None) if "k3" in model else (None, "disabled")),
                "x",
            )
        case "stepfun":
            yield effort == "low", "it would think at length"
        case "ollama":
            yield (
                body["options"]["num_ctx"] > 4096 and body["think"] in (False, "low"),
                "wrong options",
            )
