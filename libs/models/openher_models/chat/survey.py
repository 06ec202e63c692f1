"""Asks a server what its model can do. Each kind of server says so in a way of its own.

Only the address that the owner gave is asked, and a question that fails changes nothing.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import httpx

from openher_models.chat.capabilities import Capabilities
from openher_models.chat.parameters import DISABLED, NO_EFFORT, NO_REASONING, OLLAMA_CONTEXT
from openher_models.chat.wires import Json

_SECONDS = 2
_LEAST_SHARED_CONTEXT = 8192
_UNITS = {"M": 1e6, "B": 1e9, "T": 1e12}


class Server:
    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client
        self.has_answered = False

    async def ask(self, path: str, body: Json | None = None, *, at_root: bool = False) -> Json:
        """The server's answer, or an empty one. `at_root` is beside its `/v1`, not under it."""
        base = str(self._client.base_url).rstrip("/")
        url = (base.removesuffix("/v1") if at_root else base) + path
        with suppress(httpx.HTTPError, TimeoutError, ValueError, TypeError):
            async with asyncio.timeout(_SECONDS):
                response = await self._client.request("POST" if body else "GET", url, json=body)
            self.has_answered |= not response.is_server_error  # as while it loads its model
            return dict(response.raise_for_status().json())
        return {}


# A question returns the fields of `Capabilities` that its answer settles.
Question = Callable[[Server, str], Awaitable[Json]]


async def survey(
    client: httpx.AsyncClient, model: str, questions: Sequence[Question], assumed: Capabilities
) -> Capabilities | None:
    """`assumed`, corrected by the answers, the later first. `None` if the server is away."""
    server = Server(client)
    answers = await asyncio.gather(
        *(question(server, model) for question in questions), return_exceptions=True
    )
    if questions and not server.has_answered:
        return None
    for answer in answers:
        if isinstance(answer, dict):  # or else it was another kind of server's
            known = {name: value for name, value in answer.items() if value is not None}
            assumed = replace(assumed, **known)
    return assumed


async def listing(server: Server, model: str) -> Json:
    """`/models`, to which OpenRouter, vLLM, llama.cpp and DeepSeek each add something."""
    entry = _named((await server.ask("/models"))["data"], "id", model)
    found = {
        "context": _count(entry.get("context_length") or entry.get("max_model_len")),
        "weights": _count((entry.get("meta") or {}).get("n_params")),
    }
    if modalities := (entry.get("architecture") or {}).get("input_modalities"):
        found["sees"] = "image" in modalities
    if parameters := entry.get("supported_parameters"):
        found["schemas"] = "structured_outputs" in parameters
        if "reasoning" in parameters:
            return found | {"thinks": True, "thinking_off": NO_REASONING}
    if entry.get("owned_by") == "deepseek":
        return found | {"thinks": True, "thinking_off": DISABLED}
    return found


async def claude(server: Server, model: str) -> Json:
    entry = await server.ask(f"/models/{model}")
    can = entry["capabilities"]
    types = can["thinking"]["types"]
    off = next((each for each in ("disabled", "between_tools") if types[each]["supported"]), None)
    return {
        "sees": can["image_input"]["supported"],
        "schemas": can["structured_outputs"]["supported"],
        "thinks": can["thinking"]["supported"],
        "thinking_off": {"thinking": {"type": off}} if off else None,
        "context": _count(entry.get("max_input_tokens")),
    }


async def llama_cpp(server: Server, _: str) -> Json:
    props = await server.ask("/props", at_root=True)
    return {
        "sees": props["modalities"]["vision"],
        "context": _count(props.get("default_generation_settings", {}).get("n_ctx")),
        "one_at_a_time": props.get("total_slots") == 1,
    }


async def lm_studio(server: Server, model: str) -> Json:
    entry = _named((await server.ask("/api/v1/models", at_root=True))["models"], "key", model)
    loaded = (entry["loaded_instances"] or [{}])[0].get("config", {})
    return {
        "sees": entry["capabilities"]["vision"],
        "thinks": bool(entry["capabilities"].get("reasoning")),
        "thinking_off": NO_EFFORT,
        "weights": weights_in(entry.get("params_string")),
        "context": _count(loaded.get("context_length")),
        "one_at_a_time": loaded.get("parallel", 1) == 1,
    }


async def ollama(server: Server, model: str) -> Json:
    """Ollama on its own wire, where each call names a context size, and another size reloads.

    So the size at which some other app has the model loaded is kept, if it will do.
    """
    entry, running = await asyncio.gather(_ollama_entry(server, model), server.ask("/api/ps"))
    sizes = (entry.get("model_info") or {}).items()
    most = next((size for name, size in sizes if name.endswith(".context_length")), None)
    context = min(_count(most) or OLLAMA_CONTEXT, OLLAMA_CONTEXT)
    with suppress(LookupError):
        loaded = _named(running["models"], "name", _tagged(model))["context_length"]
        if loaded >= _LEAST_SHARED_CONTEXT:
            context = loaded
    return _of_ollama(entry) | {"context": context}


async def ollama_in_disguise(server: Server, model: str) -> Json:
    """Ollama on another's wire. A prompt too long for it loses its oldest messages, and works."""
    return _of_ollama(await _ollama_entry(server, model)) | {"thinking_off": NO_EFFORT}


async def _ollama_entry(server: Server, model: str) -> Json:
    tags = await server.ask("/api/tags", at_root=True)
    entry = _named(tags["models"], "name", _tagged(model))
    if "details" not in entry:
        raise LookupError("not Ollama")
    return entry | await server.ask("/api/show", {"model": model}, at_root=True)


def _of_ollama(entry: Json) -> Json:
    can = entry.get("capabilities")
    return {
        "sees": "vision" in can if can else None,
        "thinks": "thinking" in can if can else None,
        "weights": weights_in(entry["details"].get("parameter_size")),
        "one_at_a_time": "remote_host" not in entry,
    }


def weights_in(size: object) -> float | None:
    """The number in a size such as "134.52M", "9B" or "8x7B"."""
    if found := re.match(r"(?:(\d+)x)?(\d+\.?\d*) ?([MBT])", str(size).replace("b", "B")):
        return int(found[1] or 1) * float(found[2]) * _UNITS[found[3]]
    return None


def _count(value: Any) -> int | None:
    return int(value) if value else None


def _tagged(model: str) -> str:
    return model if ":" in model else f"{model}:latest"


def _named(entries: list[Json], field: str, name: str) -> Json:
    return {str(each[field]).lower(): each for each in entries}[name.lower()]


ANY_SERVER = (listing, llama_cpp, lm_studio, ollama_in_disguise)
