"""Each provider's parameter rules: thinking, temperature, the token limit and JSON."""

import re
from collections.abc import Callable
from typing import NamedTuple

from openher_models.chat.types import ChatRequest
from openher_models.chat.wires import Json

# Thinking spends the token limit, and some models cannot be stopped from thinking.
_THINKING_ROOM = 2048


class Option(NamedTuple):
    """Ways to ask for one thing, best first.

    When a server rejects a request in words that match `about`, the next way is used from then on.
    """

    about: str
    ways: list[Json]


class Parameters(NamedTuple):
    fixed: Json
    options: list[Option]


Rules = Callable[[str, ChatRequest], Parameters]

_USAGE = Option("stream.options|include.usage", [{"stream_options": {"include_usage": True}}, {}])


def _limit(request: ChatRequest) -> int:
    return request.max_tokens + _THINKING_ROOM


def _temperature(request: ChatRequest) -> Option:
    return Option("temperature", [{"temperature": request.temperature}, {}])


def _json(request: ChatRequest, *, enforced: bool = True) -> list[Option]:
    if request.schema is None:
        return []
    schema = {"name": "answer", "strict": True, "schema": request.schema}
    ways: list[Json] = [
        {"response_format": {"type": "json_schema", "json_schema": schema}},
        {"response_format": {"type": "json_object"}},
        {},
    ]
    return [Option("response.format|json|schema|grammar", ways if enforced else ways[1:])]


def openai(model: str, request: ChatRequest) -> Parameters:
    thinking_off = {"reasoning_effort": "none", "temperature": request.temperature}
    ways: list[Json] = [thinking_off, {"reasoning_effort": "low"}, {}]
    if model.startswith(("gpt-3", "gpt-4")):
        ways = [{"temperature": request.temperature}]
    options = [Option("reasoning.effort|temperature", ways), _USAGE, *_json(request)]
    return Parameters({"max_completion_tokens": _limit(request)}, options)


def compatible(model: str, request: ChatRequest) -> Parameters:
    """Any OpenAI-like server. It gets no room to think: a small one refuses a high limit."""
    limits = [{name: request.max_tokens} for name in ("max_tokens", "max_completion_tokens")]
    thinking_off = {"chat_template_kwargs": {"enable_thinking": False}}
    options = [
        Option("chat.template.kwargs|enable.thinking", [thinking_off, {}]),
        Option("max.completion.tokens", limits),
        _temperature(request),
        _USAGE,
        *_json(request),
    ]
    return Parameters({}, options)


def dashscope(model: str, request: ChatRequest) -> Parameters:
    thinking = Option("enable.thinking", [{"enable_thinking": False}, {}])
    options = [thinking, _temperature(request), _USAGE, *_json(request, enforced=False)]
    return Parameters({"max_tokens": _limit(request)}, options)


def minimax(model: str, request: ChatRequest) -> Parameters:
    fixed: Json = {
        "max_completion_tokens": _limit(request),
        "reasoning_split": True,
        "temperature": min(request.temperature, 1.0),
    }
    if re.search(r"m2|m3\.1-flash", model, re.IGNORECASE):
        return Parameters(fixed, [_USAGE])
    thinking = Option("thinking", [{"thinking": {"type": "disabled"}}, {}])
    return Parameters(fixed, [thinking, _USAGE])


def moonshot(model: str, request: ChatRequest) -> Parameters:
    ways: list[Json] = [{"thinking": {"type": "disabled"}}, {"reasoning_effort": "low"}, {}]
    if model.startswith("kimi-k3"):  # it cannot stop thinking
        ways = ways[1:]
    thinking = Option("thinking|reasoning.effort", ways)
    return Parameters({"max_completion_tokens": _limit(request)}, [thinking, *_json(request)])


def stepfun(model: str, request: ChatRequest) -> Parameters:
    effort = Option("reasoning.effort", [{"reasoning_effort": "low"}, {}])
    options = [effort, _temperature(request), *_json(request, enforced=False)]
    return Parameters({"max_tokens": _limit(request)}, options)


def claude(model: str, request: ChatRequest) -> Parameters:
    ways: list[Json] = [
        {"thinking": {"type": "disabled"}},
        {"thinking": {"type": "between_tools"}},
        {"output_config": {"effort": "low"}},
        {},
    ]
    if re.search("opus|fable", model):  # skip the ways that these are known to reject
        ways = ways[2:]
    elif "sonnet-5" in model:
        ways = ways[1:]
    options = [Option("thinking|effort", ways)]
    if request.schema:
        json = {"output_config": {"format": {"type": "json_schema", "schema": request.schema}}}
        options.append(Option("format|schema", [json, {}]))
    return Parameters({"max_tokens": _limit(request)}, options)


def gemini(model: str, request: ChatRequest) -> Parameters:
    config: Json = {"maxOutputTokens": _limit(request)}
    if request.schema:
        config |= {"responseMimeType": "application/json", "responseJsonSchema": request.schema}
    levels = ["minimal", "low"] if "flash-lite" in model else ["low"]
    ways: list[Json] = [
        {"generationConfig": {"thinkingConfig": {"thinkingLevel": level}}} for level in levels
    ]
    return Parameters({"generationConfig": config}, [Option("thinking", [*ways, {}])])


def ollama(model: str, request: ChatRequest) -> Parameters:
    options = {"num_ctx": 16384, "num_predict": _limit(request), "temperature": request.temperature}
    fixed: Json = {"options": options}
    if request.schema:
        fixed["format"] = request.schema
    return Parameters(fixed, [Option("think", [{"think": False}, {}])])
