"""Wires memory's parts to each other and to the bus."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from openher_contracts.bus.broadcasts import Redacted
from openher_contracts.bus.events import (
    TurnStored,
)
from openher_memory.conversation.media import MediaStore
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.everos.client import everos_client
from openher_memory.derived.everos.sync import EverOSSync
from openher_memory.derived.facts.extractor import FactExtractor
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.prompt_context import ContextBuilder
from openher_memory.derived.provenance.tracing import Provenance
from openher_memory.derived.search.index import Indexes
from openher_memory.derived.search.recall import Recall
from openher_memory.handlers.edits import Edits
from openher_memory.handlers.erasure import Forgetting
from openher_memory.handlers.queries import Answers
from openher_memory.handlers.removals import Removals
from openher_memory.handlers.transfer import Control
from openher_memory.handlers.turns import Turns
from openher_models.chat.types import ChatModel
from openher_models.embeddings import EmbeddingModel, LocalEmbedder
from openher_runtime.bus import Router
from openher_runtime.schedule import Schedule
from openher_runtime.service import Runtime
from openher_runtime.tasks import running
from openher_runtime.turns import fail_turn


@asynccontextmanager
async def serve(
    runtime: Runtime,
    model: ChatModel | None,
    embedding_model: EmbeddingModel | None,
    embedder: LocalEmbedder | None,
) -> AsyncIterator[None]:
    """With no `model` no facts are extracted, and with no `embedding_model` recall is by keyword.

    `embedder` judges what echoes a removed text. It is local, so that text goes to no provider.
    """
    bus, settings = runtime.bus, runtime.settings
    transcript, fact_store = Transcript(runtime.store), FactStore(runtime.store)
    indexes = Indexes(
        settings.data_dir / "index",
        embedding_model.name if embedding_model else "",
        type(runtime.store).__name__,
    )
    recall, client = (
        Recall(transcript, fact_store, indexes, embedding_model),
        everos_client(settings),
    )
    everos = EverOSSync(runtime.store, runtime.clock, transcript, client)
    extractor = FactExtractor(
        runtime.store, runtime.clock, transcript, fact_store, recall, model, settings.turn_timeout
    )
    context_builder = ContextBuilder(transcript, fact_store, recall, everos, reminds=model is None)
    media_store = MediaStore(runtime, transcript)
    deadlines = Schedule(runtime.store, runtime.clock, "turn-deadlines")
    forgetting = Forgetting(runtime, context_builder, media_store, deadlines, extractor.schedule)
    provenance = Provenance(transcript, fact_store, recall, embedder)
    edits = Edits(transcript, provenance)
    turns = Turns(runtime, context_builder, forgetting, edits, deadlines)
    removals = Removals(runtime.clock, transcript, fact_store, provenance, forgetting, turns)

    async def on_stored(event: TurnStored) -> None:
        await extractor.plan(event.being, event.turn.number)
        await everos.plan(event.being)
        await turns.on_stored(event)

    async def watch_deadlines() -> None:
        # Turns that were under way when the system stopped get their full time again.
        await asyncio.sleep(turns.timeout.total_seconds())
        await deadlines.run(turns.on_deadline)

    async def catch_up_on_removals() -> None:
        while True:
            bus.reconnected.clear()
            await recall.revise_all()
            await bus.reconnected.wait()

    async def on_redacted(broadcast: Redacted) -> None:
        await recall.revise(broadcast.key)

    answers = Answers(context_builder, runtime.clock)
    control = Control(runtime, context_builder, extractor)
    router = Router("memory")
    router.on_event(turns.on_received, give_up=turns.on_lost, ordered=True)
    router.on_event(turns.on_perceived, give_up=turns.on_lost)
    router.on_event(turns.on_replied, give_up=partial(fail_turn, bus, runtime.clock))
    router.on_event(turns.on_notice)
    router.on_event(turns.on_failed)
    router.on_event(on_stored)
    router.on_event(turns.on_outreach, at_once=8)
    router.on_broadcast(on_redacted)
    router.on_request(answers.messages)
    router.on_request(answers.status)
    router.on_request(answers.reply)
    router.on_request(answers.background)
    router.on_request(answers.floor)
    router.on_request(answers.mind)
    router.on_request(answers.monologue)
    router.on_request(control.recollect)
    router.on_request(control.import_history)
    router.on_request(control.export_messages)
    router.on_request(control.export)
    router.on_request(removals.delete_message)
    router.on_request(removals.forget_memory)
    router.on_request(removals.correct_memory)
    router.on_request(removals.start_over)
    router.on_request(turns.regenerate)
    router.on_request(edits.check)
    router.on_request(media_store.read)
    router.on_request(media_store.upload)
    router.on_request(media_store.attach)
    await bus.serve(router)
    work = [
        watch_deadlines(),
        extractor.schedule.run(extractor.on_due),
        forgetting.schedule.run(turns.scrub),
    ]
    work += [everos.schedule.run(everos.on_due)] if client else []
    work += [catch_up_on_removals()] if settings.redis_url else []
    async with AsyncExitStack() as stack:
        if client:
            stack.push_async_callback(client.aclose)
        stack.push_async_callback(everos.aclose)
        stack.push_async_callback(recall.aclose)
        async with running(*work):
            yield
