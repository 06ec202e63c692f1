"""Picks the chat model: the one named, else one with a key, else Ollama, else a local one."""

import asyncio
from collections.abc import Callable
from datetime import date

import httpx

from openher_models.chat.hosted import HostedModel
from openher_models.chat.providers import COMPATIBLE, PROVIDERS, Provider, retirement
from openher_models.chat.types import ChatModel
from openher_models.http import http_client
from openher_models.settings import ModelSettings
from openher_runtime.errors import SetupError

Notify = Callable[[str], None]
OLLAMA = PROVIDERS["ollama"]
OPENAI = PROVIDERS["openai"]
_NOT_FOR_CHAT = ("embed", "minilm", "bge-", "rerank", "cloud")  # parts of models' names


async def choose_chat_model(settings: ModelSettings, today: date, notify: Notify) -> ChatModel:
    name = await provider_name(settings)
    if name == "local":
        from openher_models.chat.local.setup import open_local_model

        return await open_local_model(settings.default_model, settings.timeout, notify)

    provider = PROVIDERS[name]
    official = settings.base_url(provider) in (provider.base_url, provider.china_url)
    if official and provider is not OLLAMA and not settings.key(provider):
        raise SetupError(f"DEFAULT_PROVIDER is {name}, but {provider.prefix}_API_KEY is not set.")
    model = settings.default_model or await _default_model(settings, provider, official=official)
    if retired := retirement(model, today):
        if retired.has_passed and official:
            raise SetupError(retired.advice)
        notify(retired.advice)
    if provider is OPENAI and not official and not model.startswith(("gpt-5", "gpt-6")):
        provider = COMPATIBLE
    return HostedModel(provider, model, _client(settings, provider), settings.timeout)


def _client(settings: ModelSettings, provider: Provider) -> httpx.AsyncClient:
    return http_client(settings.base_url(provider), provider.wire.headers(settings.key(provider)))


async def provider_name(settings: ModelSettings) -> str:
    if settings.default_provider:
        return settings.default_provider
    keyed = [name for name, provider in PROVIDERS.items() if settings.key(provider)]
    if settings.openai_base_url:
        keyed.append("openai")
    if keyed:
        return keyed[0]
    return "ollama" if await _models_served(settings, OLLAMA) else "local"


async def _default_model(settings: ModelSettings, provider: Provider, *, official: bool) -> str:
    if provider is OLLAMA or (provider is OPENAI and not official):
        served = await _models_served(settings, provider)
        if served and provider.default_model not in served:
            return served[0]
    if not provider.default_model:
        raise SetupError(
            "Ollama is not running, or has no chat model. Start it and run "
            "`ollama pull qwen3.5:9b`, or check OLLAMA_BASE_URL."
        )
    return provider.default_model


async def _models_served(settings: ModelSettings, provider: Provider) -> list[str]:
    """A server's chat models. Those that Ollama would run in its cloud are never picked unasked."""
    try:
        async with asyncio.timeout(2), _client(settings, provider) as client:
            if provider is OLLAMA:
                models = (await client.get("/api/tags")).json()["models"]
            else:
                models = (await client.get("/models")).json()["data"]
        name_field = "name" if provider is OLLAMA else "id"
        names = [str(model[name_field]) for model in models if "remote_host" not in model]
    except (httpx.HTTPError, TimeoutError, ValueError, LookupError, TypeError):
        return []
    return [name for name in names if not any(word in name.lower() for word in _NOT_FOR_CHAT)]
