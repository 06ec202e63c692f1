"""Starts the memory service: builds its parts, and lists what it handles."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from functools import partial

from openher_memory.conversation.media import DocumentFileStore
from openher_memory.conversation.transcript import Transcript
from openher_memory.derived.everos.client import everos_client
from openher_memory.derived.everos.sync import EverOSSync
from openher_memory.derived.facts.extractor import FactExtractor
from openher_memory.derived.facts.finder import FactFinder
from openher_memory.derived.facts.store import FactStore
from openher_memory.derived.prompt_context import ContextBuilder
from openher_memory.derived.provenance.tracing import Provenance
from openher_memory.derived.search.index import Indexes
from openher_memory.derived.search.recall import Recall
from openher_memory.handlers.after_turn import AfterTurn
from openher_memory.handlers.commit import Committer
from openher_memory.handlers.deadlines import DeadlineWatcher
from openher_memory.handlers.edits import EditHandlers
from openher_memory.handlers.keeping import KeepHandlers
from openher_memory.handlers.media import MediaHandlers
from openher_memory.handlers.notes import NoteHandlers
from openher_memory.handlers.queries import QueryHandlers
from openher_memory.handlers.reminders import ReminderHandlers
from openher_memory.handlers.removals import RemovalHandlers
from openher_memory.handlers.scrubbing import IndexScrubber, Scrubber
from openher_memory.handlers.transfer import TransferHandlers
from openher_memory.handlers.turns import TurnHandlers
from openher_memory.handlers.verdicts import VerdictHandlers
from openher_models.chat.choice import ChatModels
from openher_models.embeddings import EmbeddingModel
from openher_models.encoder import Encoder
from openher_models.reflex import Reflex
from openher_runtime.bus import Router
from openher_runtime.schedule import Schedule
from openher_runtime.service import Runtime
from openher_runtime.tasks import running
from openher_runtime.turns import fail_turn


@asynccontextmanager
async def serve(
    runtime: Runtime,
    chat: ChatModels,
    embedding_model: EmbeddingModel | None,
    encoder: Encoder | None,
) -> AsyncIterator[None]:
    """With no model for notes they are skimmed, and with no `embedding_model` recall is by keyword.

    `encoder` judges what echoes a removed text. It is local, so that text goes to no provider.
    """
    bus = runtime.bus
    clock = runtime.clock
    store = runtime.store
    settings = runtime.settings
    # A little longer than the actor allows itself, since its error says more.
    turn_timeout = timedelta(seconds=settings.turn_timeout * 1.1)
    stale_after = timedelta(minutes=settings.late_reply_minutes)

    # The conversation
    transcript = Transcript(store)
    files = DocumentFileStore(store)
    deadlines = Schedule(store, clock, "turn-deadlines")
    scrubs = Schedule(store, clock, "forgetting")
    reminder_times = Schedule(store, clock, "reminders")

    # What is derived from it
    fact_store = FactStore(store)
    embedding_name = embedding_model.name if embedding_model else ""
    indexes = Indexes(settings.data_dir / "index", embedding_name, type(store).__name__)
    recall = Recall(transcript, fact_store, indexes, embedding_model)
    client = everos_client(settings)
    everos = EverOSSync(store, clock, transcript, client)
    reflex = Reflex(encoder)
    extractor = FactExtractor(
        store,
        clock,
        transcript,
        fact_store,
        recall,
        runtime.personas,
        reflex,
        chat.notes,
        settings.turn_timeout,
    )
    fact_finder = FactFinder(fact_store, recall)
    provenance = Provenance(transcript, fact_finder, recall, encoder)
    context_builder = ContextBuilder(
        transcript, fact_store, fact_finder, recall, everos, is_small=chat.is_small
    )

    # The handlers
    committer = Committer(
        bus,
        clock,
        transcript,
        context_builder,
        deadlines,
        scrubs,
        reminder_times,
        turn_timeout,
        stale_after,
    )
    scrubber = Scrubber(
        bus=bus,
        clock=clock,
        store=store,
        owners=runtime.owners,
        transcript=transcript,
        files=files,
        fact_store=fact_store,
        fact_finder=fact_finder,
        recall=recall,
        everos=everos,
        committer=committer,
        scrubs=scrubs,
        deadlines=deadlines,
        extractions=extractor.schedule,
        reminders=reminder_times,
    )
    index_scrubber = IndexScrubber(bus, recall)
    edits = EditHandlers(clock, transcript, provenance, committer)
    turns = TurnHandlers(
        bus,
        clock,
        transcript,
        everos,
        context_builder,
        committer,
        scrubber,
        edits,
        ai_notices=settings.ai_notices,
    )
    verdicts = VerdictHandlers(bus, clock, transcript, context_builder, committer)
    after_turn = AfterTurn(bus, transcript, extractor, everos)
    removals = RemovalHandlers(clock, transcript, fact_store, provenance, committer, scrubber)
    queries = QueryHandlers(clock, transcript, fact_store, recall, context_builder, reflex)
    transfer = TransferHandlers(transcript, fact_store, recall, extractor, everos, committer)
    keeping = KeepHandlers(clock, transcript, fact_store, scrubber)
    notes = NoteHandlers(bus, clock, fact_store, extractor)
    reminders = ReminderHandlers(clock, store, transcript, committer, reminder_times)
    watcher = DeadlineWatcher(bus, clock, committer, deadlines, turn_timeout, stale_after)
    media = MediaHandlers(transcript, files, committer)

    router = Router("memory")
    # Events
    router.on_event(turns.on_received, give_up=turns.give_up, ordered=True)
    router.on_event(verdicts.on_perceived)
    router.on_event(turns.on_replied, give_up=partial(fail_turn, bus, clock))
    router.on_event(turns.on_failed)
    router.on_event(turns.on_passed)
    router.on_event(verdicts.on_notice)
    router.on_event(turns.on_outreach, at_once=8)
    router.on_event(after_turn.on_stored)
    router.on_broadcast(index_scrubber.on_redacted)
    # Commands
    router.on_request(turns.claim_turn)
    router.on_request(edits.regenerate)
    router.on_request(removals.delete_message)
    router.on_request(removals.forget_memory)
    router.on_request(removals.correct_memory)
    router.on_request(removals.start_over)
    router.on_request(keeping.keep_memory)
    router.on_request(reminders.set)
    router.on_request(reminders.cancel)
    router.on_request(transfer.import_history)
    router.on_request(media.store_upload)
    router.on_request(media.attach_file)
    # Queries
    router.on_request(queries.read_background)
    router.on_request(queries.read_messages)
    router.on_request(queries.read_status)
    router.on_request(queries.read_mind)
    router.on_request(queries.read_monologue)
    router.on_request(queries.find_reply)
    router.on_request(queries.search_memories)
    router.on_request(reminders.read)
    router.on_request(edits.check_edit)
    router.on_request(transfer.export_messages)
    router.on_request(transfer.export)
    router.on_request(media.read_file)
    await bus.serve(router)

    work = [
        deadlines.run(watcher.on_due),
        extractor.schedule.run(notes.on_due),
        reminder_times.run(reminders.on_due),
        scrubs.run(scrubber.scrub),
    ]
    if client:
        work.append(everos.schedule.run(everos.on_due))
    if settings.redis_url:  # there may be other replicas
        work.append(index_scrubber.catch_up())
    async with AsyncExitStack() as stack:
        if client:
            stack.push_async_callback(client.aclose)
        stack.push_async_callback(everos.aclose)
        stack.push_async_callback(recall.aclose)
        async with running(*work):
            yield
