"""What a first start must fetch before any service can run, and what clients see meanwhile."""

import socket
from collections.abc import Callable
from contextlib import suppress

from fastapi import FastAPI

from openher_contracts.insight import ModelStatus
from openher_gateway.http.app import add_web_client
from openher_host.nats_program import find_nats
from openher_host.probes import stand_in_for_start
from openher_host.progress import showing_progress
from openher_models.chat.readiness import Report
from openher_models.encoder import fetch_encoder
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings
from openher_runtime.threads import in_daemon_thread

_BEGINNING = ModelStatus(state="downloading", message="Fetching what the first start needs.")


async def fetch_while_serving(
    settings: Settings, listener: socket.socket, on_serving: Callable[[], None]
) -> None:
    """Serve the web client and the progress until all is fetched.

    Whoever connects after that waits in the listener's queue for the gateway, as at any start.
    """
    status = _BEGINNING

    def tell_clients(latest: ModelStatus) -> None:
        nonlocal status
        status = latest

    web_client = FastAPI(openapi_url=None, telemetry={"exclude": lambda _: True})
    add_web_client(web_client)
    async with stand_in_for_start(listener, web_client, lambda: status):
        on_serving()
        if not settings.nats_url:
            await in_daemon_thread(find_nats)
        await try_to_fetch_encoder(tell_clients)


async def try_to_fetch_encoder(report: Report = lambda _: None) -> None:
    """Fetch it and show the progress. A failure is left for `load_encoder` to meet and explain."""
    with suppress(SetupError), showing_progress() as show:

        def tell_both(status: ModelStatus) -> None:
            show(status)
            report(status)

        await fetch_encoder(tell_both)
