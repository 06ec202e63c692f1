"""Starts the actor service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from openher_actor.handlers import MediaHandlers, TurnHandlers
from openher_actor.media.generator import MediaGenerator, ReferencePortrait
from openher_actor.reply.modality import configured_modalities
from openher_actor.reply.writer import ReplyWriter
from openher_actor.superseding import RunningTurns
from openher_models.chat.chain import ModelChain
from openher_models.encoder import Encoder
from openher_models.media.choice import MediaProviders
from openher_models.reflex import Reflex
from openher_runtime.bus import Router
from openher_runtime.service import Runtime
from openher_runtime.store import Documents
from openher_runtime.turns import fail_turn


@asynccontextmanager
async def serve(
    runtime: Runtime, models: ModelChain, media_providers: MediaProviders, encoder: Encoder | None
) -> AsyncIterator[None]:
    settings = runtime.settings
    turns = TurnHandlers(
        bus=runtime.bus,
        clock=runtime.clock,
        store=runtime.store,
        personas=runtime.personas,
        models=models,
        modalities=configured_modalities(media_providers),
        writer=ReplyWriter(
            models, Reflex(encoder), length=settings.reply_length, temperature=settings.temperature
        ),
        running_turns=RunningTurns(timeout=settings.turn_timeout),
    )
    generator = MediaGenerator(
        personas=runtime.personas,
        references=Documents(runtime.store, "portrait", ReferencePortrait),
        voice=media_providers.voice,
        image_model=media_providers.image_model,
    )
    media = MediaHandlers(runtime.bus, generator)

    router = Router("actor")
    give_up = partial(fail_turn, runtime.bus, runtime.clock)
    router.on_event(turns.on_felt, give_up=give_up, at_once=settings.model_concurrency)
    router.on_event(media.on_requested, at_once=settings.model_concurrency)
    router.on_request(turns.read_abilities)
    await runtime.bus.serve(router)
    yield
