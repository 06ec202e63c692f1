"""Each provider's parameter rules: thinking, temperature, the token limit and JSON."""

import re
from collections.abc import Callable
from typing import NamedTuple

from openher_contracts.base import digest
from openher_models.chat.capabilities import Capabilities
from openher_models.chat.types import ChatRequest
from openher_models.chat.wires import Json

# The switches that turn thinking off, on one server or another.
_NO_TEMPLATE_THINKING: Json = {"chat_template_kwargs": {"enable_thinking": False}}
NO_EFFORT: Json = {"reasoning_effort": "none"}
DISABLED: Json = {"thinking": {"type": "disabled"}}
NO_REASONING: Json = {"reasoning": {"effort": "none"}}
_LOW_EFFORT: Json = {"reasoning_effort": "low"}
OLLAMA_CONTEXT = 16384
_KEEP_ALIVE = "2h"  # Ollama's own five minutes would have most talks begin with loading the model


class Option(NamedTuple):
    """Ways to ask for one thing, best first.

    When a server rejects a request in words that match `about`, the next way is used from then on.
    Among the first `switches` ways, so it is when the model goes on thinking.
    """

    about: str
    ways: list[Json]
    switches: int = 0


class Parameters(NamedTuple):
    fixed: Json
    options: list[Option]


Rules = Callable[[str, ChatRequest, Capabilities], Parameters]

_USAGE = Option("stream.options|include.usage", [{"stream_options": {"include_usage": True}}, {}])


def _temperature(request: ChatRequest) -> Option:
    return Option("temperature", [{"temperature": request.temperature}, {}])


def _json(request: ChatRequest, can: Capabilities) -> list[Option]:
    if request.schema is None:
        return []
    schema = {"name": "answer", "strict": True, "schema": request.schema}
    ways: list[Json] = [
        {"response_format": {"type": "json_schema", "json_schema": schema}},
        {"response_format": {"type": "json_object"}},
        {},
    ]
    return [Option("response.format|json|schema|grammar", ways if can.schemas else ways[1:])]


def _cache(model: str, request: ChatRequest) -> Option:
    """From GPT-5.6 on, only what is marked is cached. The key is the same for all of a persona."""
    key: Json = {"prompt_cache_key": digest(request.system)[:16]}
    version = re.match(r"gpt-(\d+)(?:\.(\d+))?", model)
    if version and (int(version[1]), int(version[2] or 0)) >= (5, 6):
        key["prompt_cache_options"] = {"mode": "explicit"}
    return Option("prompt.cache", [key, {}])


def _known_first(ways: list[Json], can: Capabilities) -> list[Json]:
    return sorted(ways, key=lambda way: way != can.thinking_off)


def openai(model: str, request: ChatRequest, can: Capabilities) -> Parameters:
    thinking_off = {"reasoning_effort": "none", "temperature": request.temperature}
    ways: list[Json] = [thinking_off, _LOW_EFFORT, {}]
    if model.startswith(("gpt-3", "gpt-4")):
        ways = [{"temperature": request.temperature}]
    thinking = Option("reasoning.effort|temperature", ways)
    options = [_cache(model, request), thinking, _USAGE, *_json(request, can)]
    return Parameters({"max_completion_tokens": request.max_tokens}, options)


def compatible(model: str, request: ChatRequest, can: Capabilities) -> Parameters:
    """Any OpenAI-like server. Many accept a switch for thinking and ignore it."""
    limits = [{name: request.max_tokens} for name in ("max_tokens", "max_completion_tokens")]
    switches = _known_first([_NO_TEMPLATE_THINKING, NO_EFFORT, DISABLED, NO_REASONING], can)
    ways = [*switches, _NO_TEMPLATE_THINKING | _LOW_EFFORT, _LOW_EFFORT, {}]
    options = [
        Option("chat.template.kwargs|thinking|reasoning", ways, switches=len(switches) + 1),
        Option("max.completion.tokens", limits),
        _temperature(request),
        _USAGE,
        *_json(request, can),
    ]
    return Parameters({}, options)


def dashscope(model: str, request: ChatRequest, can: Capabilities) -> Parameters:
    thinking = Option("enable.thinking", [{"enable_thinking": False}, {}])
    options = [thinking, _temperature(request), _USAGE, *_json(request, can)]
    return Parameters({"max_tokens": request.max_tokens}, options)


def minimax(model: str, request: ChatRequest, can: Capabilities) -> Parameters:
    fixed: Json = {
        "max_completion_tokens": request.max_tokens,
        "reasoning_split": True,
        "temperature": min(request.temperature, 1.0),
    }
    if re.search(r"m2|m3\.1-flash", model, re.IGNORECASE):
        return Parameters(fixed, [_USAGE])
    thinking = Option("thinking", [DISABLED, {}])
    return Parameters(fixed, [thinking, _USAGE])


def moonshot(model: str, request: ChatRequest, can: Capabilities) -> Parameters:
    ways: list[Json] = [DISABLED, _LOW_EFFORT, {}]
    if model.startswith("kimi-k3"):  # it cannot stop thinking
        ways = ways[1:]
    thinking = Option("thinking|reasoning.effort", ways)
    return Parameters(
        {"max_completion_tokens": request.max_tokens}, [thinking, *_json(request, can)]
    )


def stepfun(model: str, request: ChatRequest, can: Capabilities) -> Parameters:
    effort = Option("reasoning.effort", [_LOW_EFFORT, {}])
    options = [effort, _temperature(request), *_json(request, can)]
    return Parameters({"max_tokens": request.max_tokens}, options)


def claude(model: str, request: ChatRequest, can: Capabilities) -> Parameters:
    switches: list[Json] = [DISABLED, {"thinking": {"type": "between_tools"}}]
    if "sonnet-5-" in model:  # 5.5 and later. Sonnet 5 takes the first.
        switches.reverse()
    elif re.search("opus|fable", model) and not can.thinking_off:
        switches = []
    ways = [*_known_first(switches, can), {"output_config": {"effort": "low"}}, {}]
    options = [Option("thinking|effort", ways)]
    if request.schema and can.schemas:
        json = {"output_config": {"format": {"type": "json_schema", "schema": request.schema}}}
        options.append(Option("format|schema", [json, {}]))
    return Parameters({"max_tokens": request.max_tokens}, options)


def gemini(model: str, request: ChatRequest, can: Capabilities) -> Parameters:
    config: Json = {"maxOutputTokens": request.max_tokens}
    if request.schema:
        config |= {"responseMimeType": "application/json", "responseJsonSchema": request.schema}
    levels = ["minimal", "low"] if "flash-lite" in model else ["low"]
    ways: list[Json] = [
        {"generationConfig": {"thinkingConfig": {"thinkingLevel": level}}} for level in levels
    ]
    return Parameters({"generationConfig": config}, [Option("thinking", [*ways, {}])])


def ollama(model: str, request: ChatRequest, can: Capabilities) -> Parameters:
    options = {
        "num_ctx": can.context or OLLAMA_CONTEXT,
        "num_predict": request.max_tokens,
        "temperature": request.temperature,
    }
    fixed: Json = {"options": options, "keep_alive": _KEEP_ALIVE}
    if request.schema:
        fixed["format"] = request.schema
    ways: list[Json] = [{"think": False}, {"think": "low"}, {}]  # gpt-oss ignores the first
    return Parameters(fixed, [Option("think", ways, switches=2)])
