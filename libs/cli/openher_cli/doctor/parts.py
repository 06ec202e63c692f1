"""Tries the bus, the services, the store, the embeddings and EverOS."""

import secrets
import tempfile
import time
from contextlib import AsyncExitStack, aclosing
from pathlib import Path

from openher_cli.doctor.report import Concern
from openher_host.cluster import running_services
from openher_host.damage import is_damaged
from openher_host.private_nats import private_nats
from openher_memory.derived.everos.client import Scope, everos_client
from openher_models.embeddings import open_embedding_model
from openher_models.encoder import Encoder
from openher_models.settings import ModelSettings
from openher_runtime.bus import connect_bus
from openher_runtime.errors import SetupError
from openher_runtime.logs import describe
from openher_runtime.settings import Settings
from openher_runtime.store import check_whole, using_store

_READING_SECONDS = 60
_MOST_LISTED = 20
_REMEDY = [
    "`openher restore` brings back a backup. Otherwise, the user who gets errors can",
    "start over with that persona, or erase their data, which also clears a profile.",
]


async def bus(settings: Settings) -> str:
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


async def services(settings: Settings) -> str:
    if not settings.nats_url:
        return "all in one process, under `openher up`"
    if not (found := await running_services(settings)):
        return "none is running at NATS_URL"
    if missing := [service.name for service in settings.services if service.name not in found]:
        raise SetupError(f"No {' or '.join(missing)} is running: `openher serve {missing[0]}`.")
    return "all are running"


async def store(settings: Settings) -> str:
    where = "Redis at REDIS_URL" if settings.redis_url else f"SQLite in {settings.data_dir}"
    deadline = time.monotonic() + _READING_SECONDS
    read: set[str] = set()
    damaged: set[str] = set()
    async with using_store(settings) as opened:
        await opened.ping()
        await check_whole(opened)
        async for key in opened.listing():
            if time.monotonic() > deadline:
                where += f", of which {_READING_SECONDS} s of reading covered only a part"
                break
            read.add(key)
            if await is_damaged(opened, key):
                damaged.add(key)
    if damaged:
        summary = (
            f"{len(damaged):,} of {len(read):,} documents are damaged or from a newer release:"
        )
        lines = [summary, *sorted(damaged)[:_MOST_LISTED], *_REMEDY]
        raise SetupError("\n".join(lines))
    return f"{where}; {len(read):,} documents read"


async def embeddings(settings: ModelSettings) -> str:
    async with open_embedding_model(settings, Encoder()) as embedding_model:
        assert embedding_model
        try:
            await embedding_model.embed_all(["hello"])
        except Exception as error:
            raise SetupError(f"{embedding_model.name} failed ({describe(error)}).") from None
        return embedding_model.name


async def everos(settings: Settings) -> str:
    if (client := everos_client(settings)) is None:
        return "not used; EVERMEMOS_BASE_URL adds it"
    nobody = Scope("doctor", secrets.token_hex(16), "")
    async with aclosing(client):
        await client.gather(nobody)
        can_delete = await client.delete(nobody)
    if not can_delete:
        raise Concern(
            "API v2, but it cannot delete, as no self-hosted release up to 1.5.1 can. What users "
            "erase stays in its files, unread. Use its cloud, or go without it."
        )
    return "API v2"
