"""`openher doctor`: tries each part for real.

A check returns what it found, or raises an error that says what to fix.
"""

import asyncio
import secrets
import tempfile
import time
from contextlib import AsyncExitStack, aclosing, suppress
from pathlib import Path

from openher_cli.printable import printable
from openher_host.cluster import running_services
from openher_host.damage import is_damaged
from openher_host.private_nats import private_nats
from openher_host.system import load_chat_model
from openher_memory.derived.everos.client import Scope, everos_client
from openher_models.chat.types import ChatRequest, ModelError, Truncated, complete
from openher_models.embeddings import open_embedding_model
from openher_models.encoder import Encoder
from openher_models.media.choice import open_media_providers
from openher_models.media.voices import Speech
from openher_models.settings import ModelSettings
from openher_runtime.bus import connect_bus
from openher_runtime.errors import SetupError, Unavailable
from openher_runtime.logs import describe
from openher_runtime.settings import Settings, load
from openher_runtime.store import check_whole, using_store

_READING_SECONDS = 60
_MOST_LISTED = 20
_NEXT_LINE = "\n" + " " * 18  # under the text of a check
_REMEDY = [
    "`openher restore` brings back a backup. Otherwise, the user who gets errors can",
    "start over with that persona, or erase their data, which also clears a profile.",
]


async def _bus(settings: Settings) -> str:
    async with AsyncExitStack() as stack:
        if settings.nats_url:
            url = settings.nats_url.get_secret_value()
            where = "at NATS_URL"
        else:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            server = await stack.enter_async_context(private_nats(scratch))
            url = server.url
            where = "of our own"
        await stack.enter_async_context(connect_bus(url, settings, patience=3))
    return f"a NATS server {where}, with JetStream"


async def _services(settings: Settings) -> str:
    if not settings.nats_url:
        return "all in one process, under `openher up`"
    if not (found := await running_services(settings)):
        return "none is running at NATS_URL"
    if missing := [service.name for service in settings.services if service.name not in found]:
        raise SetupError(f"No {' or '.join(missing)} is running: `openher serve {missing[0]}`.")
    return "all are running"


async def _store(settings: Settings) -> str:
    where = "Redis at REDIS_URL" if settings.redis_url else f"SQLite in {settings.data_dir}"
    deadline = time.monotonic() + _READING_SECONDS
    read: set[str] = set()
    damaged: set[str] = set()
    async with using_store(settings) as store:
        await store.ping()
        await check_whole(store)
        async for key in store.listing():
            if time.monotonic() > deadline:
                where += f", of which {_READING_SECONDS} s of reading covered only a part"
                break
            read.add(key)
            if await is_damaged(store, key):
                damaged.add(key)
    if damaged:
        summary = (
            f"{len(damaged):,} of {len(read):,} documents are damaged or from a newer release:"
        )
        lines = [summary, *sorted(damaged)[:_MOST_LISTED], *_REMEDY]
        raise SetupError(_NEXT_LINE.join(lines))
    return f"{where}; {len(read):,} documents read"


async def _model(_: Settings) -> str:
    model = await load_chat_model()
    greeting = ChatRequest(
        system="Answer in one word.",
        messages=[{"role": "user", "content": "Hello!"}],
        max_tokens=20,
        temperature=0.5,
    )
    started = time.monotonic()
    try:
        with suppress(Truncated):
            await complete(model, greeting)
    except ModelError as error:
        detail = load(ModelSettings).without_keys(" ".join(error.detail.split()))
        raise SetupError(f"{error}{_NEXT_LINE}{detail[:400]}".rstrip()) from None
    finally:
        await model.close()
    return f"{model.label}, answered in {time.monotonic() - started:.1f} s"


async def _embeddings(_: Settings) -> str:
    async with open_embedding_model(load(ModelSettings), Encoder()) as embedding_model:
        assert embedding_model
        try:
            await embedding_model.embed_all(["hello"])
        except Exception as error:
            raise SetupError(f"{embedding_model.name} failed ({describe(error)}).") from None
        return embedding_model.name


async def _voice(_: Settings) -> str:
    async with open_media_providers(load(ModelSettings)) as media_providers:
        if (voice := media_providers.voice) is None:
            return "not used; OPENHER_VOICE adds one"
        try:
            async with asyncio.timeout(120):
                await voice.speak(Speech("Hello there.", voice.cast["en"][0][0], "", None, 1))
        except Exception as error:
            raise SetupError(
                f"{voice.name} failed ({describe(error)}). Check its key and address."
            ) from None
        return voice.name


async def _everos(settings: Settings) -> str:
    if (client := everos_client(settings)) is None:
        return "not used; EVERMEMOS_BASE_URL adds it"
    nobody = Scope("doctor", secrets.token_hex(16), "")
    async with aclosing(client):
        await client.gather(nobody)
        can_delete = await client.delete(nobody)
    return "API v2" if can_delete else "API v2, but it cannot delete: for erasure, run 1.6 or later"


_CHECKS = {
    "bus": _bus,
    "services": _services,
    "store": _store,
    "model": _model,
    "embeddings": _embeddings,
    "voice": _voice,
    "everos": _everos,
}


async def run_doctor(settings: Settings) -> int:
    status = 0
    for name, check in _CHECKS.items():
        try:
            text = await check(settings)
            verdict = "ok"
        except (SetupError, Unavailable, OSError) as error:
            text = str(error)
            verdict = "FAIL"
            status = 1
        print(f"{verdict:6}{name:12}{printable(text)}", flush=True)
    return status
