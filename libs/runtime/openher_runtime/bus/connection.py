"""Reaches NATS, with the operator's credentials and TLS, and stays connected."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import nats.errors
import structlog
from faststream.nats import NatsBroker
from faststream.nats.security import NatsCredentials, NatsSecurity

from openher_runtime.bus import topology
from openher_runtime.bus.bus import Bus
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings
from openher_runtime.tasks import running

log = structlog.get_logger()


def _servers(url: str) -> list[str]:
    servers = [server.strip() for server in url.split(",")]
    try:
        for server in servers:
            _ = urlsplit(server if "://" in server else f"//{server}").port
    except ValueError:  # its text may quote the password
        raise SetupError("NATS_URL must look like nats://USER:PASSWORD@HOST:4222") from None
    return servers


def _tls(url: str, settings: Settings) -> ssl.SSLContext | None:
    if not (settings.nats_ca or settings.nats_certificate or "tls://" in url):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.nats_ca)
        if settings.nats_certificate:
            context.load_cert_chain(settings.nats_certificate, settings.nats_key)
    except ssl.SSLError as error:
        raise SetupError(
            f"OPENHER_NATS_CA, _CERTIFICATE and _KEY must be PEM files that match ({error.reason})."
        ) from None
    return context


def _security(url: str, settings: Settings) -> NatsSecurity:
    if settings.nats_credentials:
        return NatsCredentials.from_file(settings.nats_credentials, ssl_context=_tls(url, settings))
    return NatsSecurity(ssl_context=_tls(url, settings))


@asynccontextmanager
async def connect_bus(
    url: str, settings: Settings, *, patience: float | None = 10, store_dir: Path | None = None
) -> AsyncIterator[Bus]:
    """Wait `patience` seconds for NATS, or for ever. From then on, always reconnect.

    `store_dir` is where a server of our own keeps its streams, which we then sync to the disk.
    """
    trouble, client = "no answer", None

    async def note(error: Exception) -> None:
        nonlocal trouble
        if (cause := str(error) or type(error).__name__) != trouble:
            trouble = cause
            log.warning("bus trouble", cause=trouble)

    async def reconnected() -> None:
        bus.note_reconnection()
        with suppress(nats.errors.Error, TimeoutError):  # the sweeper would, but later
            await declare()

    broker = NatsBroker(
        _servers(url),
        security=_security(url, settings),
        logger=None,
        apply_types=False,
        error_cb=note,
        reconnected_cb=reconnected,
        max_reconnect_attempts=-1,
        reconnect_time_wait=1,
        ping_interval=3,
        graceful_timeout=2,
    )
    try:
        try:
            async with asyncio.timeout(patience):
                client = await broker.connect()
                declare = partial(topology.declare, client.jetstream(timeout=2), settings)
                bus = Bus(broker, client, declare, store_dir)
                while True:  # a cluster takes a while to choose its leaders
                    try:
                        await declare()
                        break
                    except (nats.errors.Error, TimeoutError) as error:
                        await note(error)
                        await asyncio.sleep(0.5)
        except (nats.errors.Error, TimeoutError) as error:
            raise SetupError(
                f"NATS cannot be used ({str(error) or trouble}). "
                "Check NATS_URL, and that the server runs with JetStream (-js)."
            ) from None
        async with running(bus.retention.run()):
            try:
                yield bus
            finally:
                await bus.drain(0)
    finally:
        if client:  # first, or the broker would wait long for a server that has hung
            with suppress(nats.errors.Error, OSError):
                await client.flush(1)
            with suppress(OSError):
                await asyncio.wait_for(client.close(), 1)
        with suppress(nats.errors.Error, TimeoutError):
            await asyncio.wait_for(broker.stop(), 3)
