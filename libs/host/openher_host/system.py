"""Wires the system together: the one place that knows every service."""

import asyncio
import socket
from collections.abc import AsyncIterator, Collection
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from itertools import count

import structlog

from openher_host.console import notify
from openher_host.private_nats import private_nats
from openher_models.chat.choice import choose_chat_model, provider_name
from openher_models.chat.hosted import http_client
from openher_models.chat.types import ChatModel
from openher_models.chat.wires import bearer
from openher_models.embeddings import EmbeddingModel, HostedEmbedder, LocalEmbedder
from openher_models.media.choice import MediaProviders, open_media_providers
from openher_models.settings import ModelSettings
from openher_personas.catalog import FileCatalog, load_personas
from openher_runtime.bus import connect_bus
from openher_runtime.clock import Clock, system_clock
from openher_runtime.errors import SetupError, Unavailable
from openher_runtime.service import Runtime
from openher_runtime.settings import Settings, load
from openher_runtime.store import Store, check_whole, using_store
from openher_runtime.tasks import running

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Models:
    chat: ChatModel | None
    embedder: LocalEmbedder | None  # the reflex was fitted to this one
    embedding_model: EmbeddingModel | None  # for recall
    media_providers: MediaProviders = field(default_factory=MediaProviders)


async def load_chat_model() -> ChatModel:
    return await choose_chat_model(load(ModelSettings), system_clock().date(), notify)


def load_embedder() -> LocalEmbedder | None:
    try:
        return LocalEmbedder()
    except SetupError as error:
        notify(f"{error} Until it can be, she recalls and senses by keywords alone.")
        return None


@asynccontextmanager
async def load_embedding_model(
    default: LocalEmbedder | None,
) -> AsyncIterator[EmbeddingModel | None]:
    settings = load(ModelSettings)
    name, key = settings.embedding_model, settings.embedding_key
    if not settings.embedding_url:
        yield LocalEmbedder(name) if name else default
    elif not name:
        raise SetupError("OPENHER_EMBEDDING_BASE_URL needs OPENHER_EMBEDDING_MODEL as well.")
    else:
        headers = bearer(key.get_secret_value() if key else "")
        async with http_client(str(settings.embedding_url).rstrip("/"), headers) as client:
            yield HostedEmbedder(name, client)


async def _wants_chat(settings: Settings, services: Collection[str]) -> bool:
    """The local model is too small to take notes or perceive, and too large to load in vain."""
    if "actor" in services or ("critic" in services and settings.perception == "model"):
        return True
    could_use = "memory" in services or ("critic" in services and settings.perception is None)
    return could_use and await provider_name(load(ModelSettings)) != "local"


@asynccontextmanager
async def load_models(settings: Settings, services: Collection[str]) -> AsyncIterator[Models]:
    """Only those that these services use."""
    async with AsyncExitStack() as stack:
        chat, embedder, embedding_model, media_providers = None, None, None, MediaProviders()
        if await _wants_chat(settings, services):
            chat = await load_chat_model()
            stack.push_async_callback(chat.close)
            notify(f"Model: {chat.label}")
        if {"gateway", "critic", "memory"} & {*services}:
            embedder = load_embedder()
        if "memory" in services:
            embedding_model = await stack.enter_async_context(load_embedding_model(embedder))
        if {"gateway", "actor"} & {*services}:
            media_providers = await stack.enter_async_context(
                open_media_providers(load(ModelSettings))
            )
        yield Models(chat, embedder, embedding_model, media_providers)


@asynccontextmanager
async def open_runtime(
    settings: Settings, clock: Clock = system_clock, *, wait: bool = False
) -> AsyncIterator[Runtime]:
    """With `wait`, a store or a bus that is not there yet is waited for without limit."""
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(using_store(settings))
        await (_wait_for(store) if wait else store.ping())
        await check_whole(store)
        await stack.enter_async_context(running(store.finish_purges()))
        if settings.nats_url:
            url = settings.nats_url.get_secret_value()
            store_dir = None
        else:
            store_dir = settings.data_dir / "bus"
            server = await stack.enter_async_context(private_nats(store_dir))
            await stack.enter_async_context(running(server.watch()))
            url = server.url
        bus = await stack.enter_async_context(
            connect_bus(url, settings, patience=None if wait else 10, store_dir=store_dir)
        )
        yield Runtime(settings, bus, store, clock, FileCatalog(load_personas(settings)))


async def _wait_for(store: Store) -> None:
    for tries in count():
        try:
            return await store.ping()
        except Unavailable as error:
            if tries % 60 == 0:
                log.warning("waiting for the store", exc_info=error)
        await asyncio.sleep(0.5)


@asynccontextmanager
async def run_services(
    runtime: Runtime,
    models: Models,
    listener: socket.socket | None,
    names: Collection[str] | None = None,
) -> AsyncIterator[None]:
    """Leaving the block drains them."""
    async with AsyncExitStack() as stack:
        for name in names or [service.name for service in runtime.settings.services]:
            await stack.enter_async_context(_service(name, runtime, models, listener))
        stack.push_async_callback(runtime.bus.drain, runtime.settings.drain_seconds)
        yield


def _service(
    name: str, runtime: Runtime, models: Models, listener: socket.socket | None
) -> AbstractAsyncContextManager[None]:
    chat, perception = models.chat, runtime.settings.perception
    capable = chat if chat and not chat.small else None
    match name:
        case "gateway" if listener:
            from openher_gateway import service as gateway

            return gateway.serve(
                runtime, listener, models.embedder, models.media_providers.transcriber
            )
        case "critic":
            from openher_critic import service as critic

            judge = {"model": chat, "reflex": None, None: capable}[perception]
            return critic.serve(runtime, judge, models.embedder)
        case "memory":
            from openher_memory import service as memory

            return memory.serve(runtime, capable, models.embedding_model, models.embedder)
        case "genome":
            from openher_genome import service as genome

            return genome.serve(runtime)
        case "actor" if chat:
            from openher_actor import service as actor

            return actor.serve(runtime, chat, models.media_providers)
        case "proactive":
            from openher_proactive import service as proactive

            return proactive.serve(runtime)
    raise ValueError(f"{name} cannot be started with what it was given")
