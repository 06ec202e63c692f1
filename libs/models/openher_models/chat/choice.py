"""Picks the chat models: the one named, else one with a key, else Ollama, else a local one."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from typing import NamedTuple, Self

import httpx

from openher_models.chat import survey
from openher_models.chat.awaited import AwaitedModel
from openher_models.chat.capabilities import Capabilities, Purpose
from openher_models.chat.chain import ModelChain
from openher_models.chat.hosted import HostedModel
from openher_models.chat.precedence import Precedence
from openher_models.chat.providers import COMPATIBLE, PROVIDERS, Provider
from openher_models.chat.retired import retirement
from openher_models.chat.types import ChatModel
from openher_models.chat.wires import Json
from openher_models.http import http_client, is_on_this_machine, proxy_for
from openher_models.settings import ModelName, ModelSettings
from openher_runtime.errors import SetupError

Notify = Callable[[str], None]
OLLAMA = PROVIDERS["ollama"]
OPENAI = PROVIDERS["openai"]
_NOT_FOR_CHAT = ("embed", "minilm", "bge-", "rerank", "cloud")  # parts of models' names
_MOST_TO_PICK_FROM = 20  # another's server with more models is a market, with any prices


@dataclass(frozen=True, slots=True)
class ChatModels:
    """A chain for each purpose. With no model, the reflex perceives and notes are skimmed."""

    reply: ModelChain = field(default_factory=ModelChain)
    critic: ModelChain = field(default_factory=ModelChain)
    notes: ModelChain = field(default_factory=ModelChain)
    first: ChatModel | None = None  # hers, unless that is the local one and runs elsewhere

    @classmethod
    def only(cls, model: ChatModel) -> Self:
        critic = ModelChain(hers=[model], purpose="critic")
        notes = ModelChain(hers=[model], purpose="notes")
        return cls(ModelChain([model]), critic, notes, model)

    @property
    def being_set_up(self) -> ChatModel | None:
        """A model that cannot be called yet, as the local one at first."""
        every = (*self.reply.models, *self.critic.models, *self.notes.models)
        return next((model for model in every if model.status.state != "ready"), None)

    def is_small(self) -> bool:
        """Whether her replies get the small prompt, as a rule."""
        return self.first is None or self.first.can.small


class _Choice(NamedTuple):
    name: ModelName
    setting: str  # that made it


class _NoneServed(SetupError):
    """No model was named, and the server offers none."""


@asynccontextmanager
async def open_chat_models(
    settings: ModelSettings,
    purposes: Collection[Purpose],
    perception: str | None,
    today: date,
    notify: Notify,
) -> AsyncIterator[ChatModels]:
    """Open the models for these purposes. `perception` is the setting of that name.

    A purpose's own model goes first, and hers and their fallbacks follow it.
    """
    purposes = {*purposes} - ({"critic"} if perception == "reflex" else set())
    if not purposes:
        yield ChatModels()
        return
    critic_takes_any = "critic" in purposes and perception == "model"
    opened: dict[ModelName, ChatModel] = {}
    async with AsyncExitStack() as stack:

        async def each_of(setting: str, *names: ModelName | None) -> list[ChatModel]:
            for name in filter(None, names):
                if name not in opened:
                    choice = _Choice(name, setting)
                    opened[name] = await _open_or_await(settings, choice, today, notify)
                    stack.push_async_callback(opened[name].close)
            return [opened[name] for name in names if name]

        def is_needed(name: ModelName) -> bool:
            """The local model is small, and too large to load in vain."""
            return name.provider != "local" or "reply" in purposes or critic_takes_any

        default = await default_name(settings)
        first = await each_of("DEFAULT_MODEL", *filter(is_needed, [default]))
        fallbacks = filter(is_needed, settings.fallback_models)
        hers = [*first, *await each_of("OPENHER_FALLBACK_MODELS", *fallbacks)]
        able = hers if first else []
        precedence = Precedence()
        models = ChatModels(ModelChain(hers, precedence=precedence), first=next(iter(first), None))
        if "critic" in purposes:
            own = await each_of("OPENHER_CRITIC_MODEL", settings.critic_model)
            named = [*own, *hers] if critic_takes_any else own
            critic = ModelChain(named, hers=able, precedence=precedence, purpose="critic")
            models = replace(models, critic=critic)
        if "notes" in purposes:
            own = await each_of("OPENHER_NOTES_MODEL", settings.notes_model)
            notes = ModelChain(own, hers=able, precedence=precedence, purpose="notes")
            models = replace(models, notes=notes)
        yield models


async def default_name(settings: ModelSettings) -> ModelName:
    keyed = [name for name, provider in PROVIDERS.items() if settings.key(provider)]
    if settings.openai_base_url:
        keyed.append("openai")
    provider: str | None = settings.default_provider
    provider = provider or next(iter(keyed), None)
    if provider is None:
        provider = "ollama" if await _models_served(settings, OLLAMA) else "local"
    return ModelName(provider, settings.default_model)


async def _open_or_await(
    settings: ModelSettings, choice: _Choice, today: date, notify: Notify
) -> ChatModel:
    """A server that is away stops the start only if no other model could answer."""
    open_model = partial(_open, settings, choice, today, notify)
    try:
        return await open_model()
    except _NoneServed as error:
        if choice.setting == "DEFAULT_MODEL" and not settings.fallback_models:
            raise
        notify(f"{error} Until then OpenHer goes on without it.")
        return AwaitedModel(PROVIDERS[choice.name.provider].title, open_model)


async def _open(settings: ModelSettings, choice: _Choice, today: date, notify: Notify) -> ChatModel:
    if choice.name.provider == "local":
        from openher_models.chat.local.setup import open_local_model

        return await open_local_model(choice.name.model, settings.timeout, notify)

    provider = replace(PROVIDERS[choice.name.provider], named_by=choice.setting)
    url = settings.base_url(provider)
    is_ollama = provider.prefix == OLLAMA.prefix
    is_official = not is_ollama and url in (provider.base_url, provider.china_url)
    if is_official and not settings.key(provider):
        setting = choice.setting.replace("DEFAULT_MODEL", "DEFAULT_PROVIDER")
        raise SetupError(
            f"{setting} names {choice.name.provider}, but {provider.prefix}_API_KEY is not set."
        )
    name = choice.name.model or await _usual_model(settings, provider, is_official=is_official)
    if retired := retirement(name, today, choice.setting):
        if retired.has_passed and is_official:
            raise SetupError(retired.advice)
        notify(retired.advice)
    if not is_official and not is_ollama:
        provider = _elsewhere(provider, name)
    provider = replace(provider, proxy=proxy_for(url))

    assumed = replace(provider.assumed(name), prompt=settings.prompt)
    model = HostedModel(provider, name, _client(settings, provider), settings.timeout, assumed)
    await model.ask_server()
    if model.can.small and settings.prompt is None:
        notify(_why_small(model, choice, settings))
    return model


def _elsewhere(provider: Provider, model: str) -> Provider:
    """A provider's wire at another address, where any server may be behind it."""
    if provider.prefix == OPENAI.prefix and not model.startswith(("gpt-5", "gpt-6")):
        return replace(COMPATIBLE, named_by=provider.named_by)
    if provider.prefix == "ANTHROPIC" and not model.startswith("claude"):
        title = "the server at ANTHROPIC_BASE_URL"
        return replace(provider, title=title, questions=survey.ANY_SERVER, takes_high_limits=False)
    return provider


def _why_small(model: ChatModel, choice: _Choice, settings: ModelSettings) -> str:
    if choice.name in (settings.critic_model, settings.notes_model):
        return (
            f"{model.name} is small, and may miss a crisis as the critic, or take poor notes. "
            "`openher doctor` tries it."
        )
    if model.can.is_weak:
        return (
            f"{model.name} is a small model, so it gets the small prompt, and neither takes "
            "notes nor checks messages for a crisis. OPENHER_PROMPT=full overrules that."
        )
    return (
        f"{model.name} has a context of only {model.can.context:,} tokens, so it gets the small "
        "prompt and takes no notes. Give it 8,192 or more."
    )


def _client(settings: ModelSettings, provider: Provider) -> httpx.AsyncClient:
    return http_client(settings.base_url(provider), settings.headers(provider))


async def _usual_model(settings: ModelSettings, provider: Provider, *, is_official: bool) -> str:
    """The provider's default, or one that the owner's own server has."""
    served: dict[str, Json] = {}
    if not is_official and provider.prefix in (OLLAMA.prefix, OPENAI.prefix):
        served = await _models_served(settings, provider)
    if not served and not provider.default_model:
        raise _NoneServed(
            "Ollama is not running, or has no chat model. Start it and run "
            "`ollama pull qwen3.5:9b`, or check OLLAMA_BASE_URL."
        )
    if not served or provider.default_model in served:
        return provider.default_model
    is_own = provider.prefix == OLLAMA.prefix or is_on_this_machine(settings.base_url(provider))
    has_prices = any("pricing" in entry for entry in served.values())
    if len(served) > 1 and (has_prices or (len(served) > _MOST_TO_PICK_FROM and not is_own)):
        raise SetupError(
            f"The server at {provider.prefix}_BASE_URL offers {len(served)} models, at different "
            f"prices. Name one in {provider.named_by}, such as {next(iter(served))}."
        )
    return min(served, key=lambda name: _is_small(served[name]))  # the first that is not


def _is_small(entry: Json) -> bool:
    size = (entry.get("details") or {}).get("parameter_size")
    return Capabilities(weights=survey.weights_in(size)).is_weak


async def _models_served(settings: ModelSettings, provider: Provider) -> dict[str, Json]:
    """A server's chat models. Those that Ollama would run in its cloud are never picked unasked."""
    is_ollama = provider.prefix == OLLAMA.prefix
    path, holder, key = ("/api/tags", "models", "name") if is_ollama else ("/models", "data", "id")
    try:
        async with asyncio.timeout(2), _client(settings, provider) as client:
            entries = {str(each[key]): each for each in (await client.get(path)).json()[holder]}
    except (httpx.HTTPError, TimeoutError, ValueError, LookupError, TypeError):
        return {}
    return {
        name: entry
        for name, entry in entries.items()
        if "remote_host" not in entry and not any(word in name.lower() for word in _NOT_FOR_CHAT)
    }
