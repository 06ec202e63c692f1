"""Reaches NATS, with the operator's credentials and TLS, and stays connected."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import nats.errors
import structlog
from faststream.nats import NatsBroker
from faststream.nats.security import NatsCredentials, NatsSecurity
from nats.aio.client import Client

from openher_runtime.bus import topology
from openher_runtime.bus.bus import Bus
from openher_runtime.bus.retention import Retention
from openher_runtime.bus.streams import Streams
from openher_runtime.errors import SetupError
from openher_runtime.retries import until_it_works
from openher_runtime.settings import Settings
from openher_runtime.tasks import running

JETSTREAM_SECONDS = 5.0
_NATS_ERRORS = (nats.errors.Error, TimeoutError)

log = structlog.get_logger()


class _FailedAcks:
    """FastStream's logger. It passes on only a failed ack, since the rest may quote a user."""

    def log(self, level: int, msg: Any, /, *, exc_info: Any = None, extra: Any = None) -> None:
        if level == logging.CRITICAL:
            log.warning("delivery interrupted", exc_info=exc_info)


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
    trouble = "no answer"

    async def note(error: Exception) -> None:
        nonlocal trouble
        if (cause := str(error) or type(error).__name__) != trouble:
            trouble = cause
            log.warning("bus trouble", cause=trouble)

    async def declare() -> None:
        await topology.declare(broker.connection.jetstream(timeout=2), settings)

    async def reconnected() -> None:
        bus.note_reconnection()
        with suppress(*_NATS_ERRORS):  # retention would, but later
            await declare()

    broker = NatsBroker(
        _servers(url),
        security=_security(url, settings),
        logger=_FailedAcks(),
        apply_types=False,
        id_generator=lambda: "0",  # the trace correlates messages, so none needs a UUID
        error_cb=note,
        reconnected_cb=reconnected,
        max_reconnect_attempts=-1,
        reconnect_time_wait=1,
        ping_interval=3,
        graceful_timeout=2,
    )
    async with AsyncExitStack() as stack:
        stack.push_async_callback(_stop, broker)
        try:
            async with asyncio.timeout(patience):
                client = await broker.connect()
                stack.push_async_callback(_close, client)
                streams = Streams(client.jetstream(timeout=JETSTREAM_SECONDS), store_dir)
                retention = Retention(streams, settings)
                bus = Bus(broker, streams, retention)
                # A cluster takes a while to choose its leaders.
                async for attempt in until_it_works(_NATS_ERRORS):
                    with attempt:
                        try:
                            await declare()
                        except _NATS_ERRORS as error:
                            await note(error)
                            raise
        except _NATS_ERRORS as error:
            raise SetupError(
                f"NATS cannot be used ({str(error) or trouble}). "
                "Check NATS_URL, and that the server runs with JetStream (-js)."
            ) from None
        async with running(retention.run()):
            try:
                yield bus
            finally:
                await bus.drain(0)


async def _close(client: Client) -> None:
    """Close the connection before the broker does, which would wait long for a hung server."""
    with suppress(nats.errors.Error, OSError):
        await client.flush(1)
    with suppress(OSError):
        await asyncio.wait_for(client.close(), 1)


async def _stop(broker: NatsBroker) -> None:
    with suppress(*_NATS_ERRORS):
        await asyncio.wait_for(broker.stop(), 3)
