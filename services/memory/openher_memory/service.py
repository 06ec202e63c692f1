"""Wires memory's parts to each other and to the bus."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from openher_contracts.bus.commands import (
    AttachFile,
    ClaimTurn,
    CorrectMemory,
    DeleteMessage,
    ForgetMemory,
    ImportHistory,
    Regenerate,
    StartOver,
    StoreUpload,
)
from openher_contracts.bus.events import (
    NoticeRaised,
    OutreachRequested,
    TurnFailed,
    TurnPerceived,
    TurnReceived,
    TurnReplied,
    TurnStored,
)
from openher_contracts.bus.queries import (
    CheckEdit,
    ExportMemory,
    ExportMessages,
    FindReply,
    ReadBackground,
    ReadFile,
    ReadMessages,
    ReadMind,
    ReadMonologue,
    ReadStatus,
    SearchMemories,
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
from openher_runtime.bus import Bus
from openher_runtime.schedule import Schedule
from openher_runtime.service import Runtime
from openher_runtime.tasks import running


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
    everos = EverOSSync(runtime, transcript, client)
    extractor = FactExtractor(runtime, transcript, fact_store, recall, model)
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

    await _answer(
        bus,
        Answers(context_builder, runtime.clock),
        Control(runtime, context_builder, extractor),
        removals,
    )
    await bus.answer(Regenerate, turns.regenerate)
    await bus.answer(CheckEdit, edits.check)
    await bus.answer(ReadFile, media_store.read)
    await bus.answer(StoreUpload, media_store.upload)
    await bus.answer(AttachFile, media_store.attach)
    await bus.on_announcement("redacted", recall.revise)
    await bus.on("memory", TurnReceived, turns.on_received, give_up=turns.on_lost, ordered=True)
    await bus.on("memory", TurnPerceived, turns.on_perceived, give_up=turns.on_lost)
    await bus.on("memory", TurnReplied, turns.on_replied, give_up=runtime.fail_turn)
    await bus.on("memory", NoticeRaised, turns.on_notice)
    await bus.on("memory", TurnFailed, turns.on_failed)
    await bus.on("memory", TurnStored, on_stored)
    await bus.on("memory", OutreachRequested, turns.on_outreach, at_once=8)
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


async def _answer(bus: Bus, answers: Answers, control: Control, removals: Removals) -> None:
    await bus.answer(ReadMessages, answers.messages)
    await bus.answer(ReadStatus, answers.status)
    await bus.answer(FindReply, answers.reply)
    await bus.answer(ReadBackground, answers.background)
    await bus.answer(ClaimTurn, answers.floor)
    await bus.answer(ReadMind, answers.mind)
    await bus.answer(ReadMonologue, answers.monologue)
    await bus.answer(SearchMemories, control.recollect)
    await bus.answer(ImportHistory, control.import_history)
    await bus.answer(DeleteMessage, removals.delete_message)
    await bus.answer(ForgetMemory, removals.forget_memory)
    await bus.answer(CorrectMemory, removals.correct_memory)
    await bus.answer(StartOver, removals.start_over)
    await bus.answer(ExportMessages, control.export_messages)
    await bus.answer(ExportMemory, control.export)
