"""Wires the system together: loads models, opens the store and the bus, and starts services."""

import socket
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import reduce
from operator import or_
from typing import NamedTuple

import structlog

from openher_host.console import notify
from openher_host.private_nats import private_nats
from openher_models.chat.capabilities import Purpose
from openher_models.chat.chain import ModelChain
from openher_models.chat.choice import ChatModels, open_chat_models
from openher_models.embeddings import EmbeddingModel, open_embedding_model
from openher_models.encoder import Encoder
from openher_models.media.choice import MediaProviders, open_media_providers
from openher_models.settings import ModelSettings
from openher_personas.catalog import FileCatalog, load_personas
from openher_runtime.bus import connect_bus
from openher_runtime.clock import Clock, system_clock
from openher_runtime.errors import SetupError, Unavailable
from openher_runtime.retries import until_it_works
from openher_runtime.service import Runtime
from openher_runtime.settings import Settings, load
from openher_runtime.store import Store, check_whole, using_store
from openher_runtime.tasks import running

_ATTEMPTS_A_WARNING = 60

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Models:
    chat: ChatModels
    encoder: Encoder | None  # the built-in one, to which the reflex was fitted
    embedding_model: EmbeddingModel | None  # for recall
    media_providers: MediaProviders = field(default_factory=MediaProviders)


class _Needs(Flag):
    """The models that must be loaded for a service."""

    NONE = 0
    ENCODER = auto()
    EMBEDDING_MODEL = auto()
    MEDIA = auto()


_Serving = AbstractAsyncContextManager[None]


class _Wiring(NamedTuple):
    start: Callable[[Runtime, Models, socket.socket | None], _Serving]
    needs: _Needs
    purpose: Purpose | None = None  # for which it calls chat models


# Each of these imports its service only when called, so a process pays for those that it runs.


def _memory(runtime: Runtime, models: Models, _: socket.socket | None) -> _Serving:
    from openher_memory.service import serve

    return serve(runtime, models.chat, models.embedding_model, models.encoder)


def _critic(runtime: Runtime, models: Models, _: socket.socket | None) -> _Serving:
    from openher_critic.service import serve

    is_off = runtime.settings.perception == "reflex"
    return serve(runtime, ModelChain() if is_off else models.chat.critic)


def _genome(runtime: Runtime, _: Models, __: socket.socket | None) -> _Serving:
    from openher_genome.service import serve

    return serve(runtime)


def _actor(runtime: Runtime, models: Models, _: socket.socket | None) -> _Serving:
    from openher_actor.service import serve

    return serve(runtime, models.chat.reply, models.media_providers, models.encoder)


def _gateway(runtime: Runtime, models: Models, listener: socket.socket | None) -> _Serving:
    from openher_gateway.service import serve

    if listener is None:
        raise ValueError("the gateway needs a socket to listen on")
    return serve(runtime, listener, models.encoder, models.media_providers.transcriber)


def _proactive(runtime: Runtime, _: Models, __: socket.socket | None) -> _Serving:
    from openher_proactive.service import serve

    return serve(runtime)


# One entry for each service in `openher_contracts.services`.
WIRING = {
    "memory": _Wiring(_memory, _Needs.ENCODER | _Needs.EMBEDDING_MODEL, "notes"),
    "critic": _Wiring(_critic, _Needs.NONE, "critic"),
    "genome": _Wiring(_genome, _Needs.NONE),
    "actor": _Wiring(_actor, _Needs.ENCODER | _Needs.MEDIA, "reply"),
    "gateway": _Wiring(_gateway, _Needs.ENCODER | _Needs.MEDIA),
    "proactive": _Wiring(_proactive, _Needs.NONE),
}


def load_chat_models(
    settings: Settings, purposes: Collection[Purpose] = ("reply", "critic", "notes")
) -> AbstractAsyncContextManager[ChatModels]:
    today = system_clock().date()
    return open_chat_models(load(ModelSettings), purposes, settings.perception, today, notify)


def _name_models(chat: ChatModels) -> None:
    hers = chat.reply.models
    if hers:
        notify(f"Model: {', or else '.join(model.label for model in hers)}")
    for purpose, chain in (("the critic", chat.critic), ("notes", chat.notes)):
        if chain and chain.models[0] not in hers[:1]:
            notify(f"Model for {purpose}: {chain.models[0].label}")


def load_encoder() -> Encoder | None:
    try:
        return Encoder()
    except SetupError as error:
        notify(
            f"{error} Until it can be, she recalls by keywords alone, and without the chat model's "
            "verdict many crises get no helpline."
        )
        return None


@asynccontextmanager
async def load_models(settings: Settings, services: Collection[str]) -> AsyncIterator[Models]:
    """Load the models that these services use, and no others."""
    needs = reduce(or_, (WIRING[name].needs for name in services), _Needs.NONE)
    purposes = [purpose for name in services if (purpose := WIRING[name].purpose)]
    encoder = None
    embedding_model = None
    media_providers = MediaProviders()
    async with AsyncExitStack() as stack:
        chat = await stack.enter_async_context(load_chat_models(settings, purposes))
        _name_models(chat)
        if _Needs.ENCODER in needs:
            encoder = load_encoder()
        if _Needs.EMBEDDING_MODEL in needs:
            embedding_model = await stack.enter_async_context(
                open_embedding_model(load(ModelSettings), encoder)
            )
        if _Needs.MEDIA in needs:
            media_providers = await stack.enter_async_context(
                open_media_providers(load(ModelSettings))
            )
        yield Models(chat, encoder, embedding_model, media_providers)


@asynccontextmanager
async def open_runtime(
    settings: Settings, clock: Clock = system_clock, *, wait: bool = False
) -> AsyncIterator[Runtime]:
    """Open the store and the bus. With `wait`, wait without limit for their servers."""
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(using_store(settings))
        if wait:
            await _wait_for(store)
        else:
            await store.ping()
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
    async for attempt in until_it_works(Unavailable):
        with attempt:
            try:
                await store.ping()
            except Unavailable as error:
                if attempt.num % _ATTEMPTS_A_WARNING == 1:
                    log.warning("waiting for the store", exc_info=error)
                raise


@asynccontextmanager
async def run_services(
    runtime: Runtime,
    models: Models,
    listener: socket.socket | None,
    names: Collection[str] | None = None,
) -> AsyncIterator[None]:
    """Run the named services, or all that are switched on. Leaving the block drains them."""
    async with AsyncExitStack() as stack:
        for name in names or [service.name for service in runtime.settings.services]:
            await stack.enter_async_context(WIRING[name].start(runtime, models, listener))
        stack.push_async_callback(runtime.bus.drain, runtime.settings.drain_seconds)
        yield
