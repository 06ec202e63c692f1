"""Runs every service in one process, and opens the ports that a process listens on."""

import errno
import gc
import os
import resource
import signal
import socket
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from openher_host.folder import claim
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings, load

if TYPE_CHECKING:
    from openher_models.chat.types import ChatModel

_STOP_SECONDS = 18  # after the time to drain


class RunningSystem(NamedTuple):
    url: str  # the gateway's
    chat: "ChatModel | None"  # a model that is still being set up


def allow_many_files() -> None:
    """Raise the limit on open files: each client is one, and 1,024 is a usual limit."""
    with suppress(ValueError, OSError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def listen(host: str, port: int) -> socket.socket:
    allow_many_files()
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        return socket.create_server((host, port), family=family, backlog=2048)
    except UnicodeError:
        raise SetupError(f"{host!r} is not a host name or address.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} is already in use. Choose another with --port."
            ) from None
        raise SetupError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _drain_seconds(settings: Settings) -> float:
    """How long work in hand may take at a stop: short unless set, since a person is waiting."""
    return settings.drain_seconds if "drain_seconds" in settings.model_fields_set else 2


@asynccontextmanager
async def whole_system(
    settings: Settings, host: str, port: int, on_first_start: Callable[[str], None] = lambda _: None
) -> AsyncIterator[RunningSystem]:
    """Run the services that are switched on.

    What can fail quickly is tried before anything slow, imports included. If there is something to
    download first, `on_first_start` is given the address, at which a page shows the progress.
    """
    with claim(settings.data_dir) as address_file, listen(host, port) as listener:
        from openher_host.system import load_models, open_runtime, run_services
        from openher_models.encoder import is_encoder_fetched
        from openher_models.settings import ModelSettings
        from openher_runtime.telemetry import telemetry

        url = url_of(listener)

        def announce_early() -> None:
            address_file.write_text(url)
            on_first_start(url)

        settings = settings.model_copy(update={"drain_seconds": _drain_seconds(settings)})
        services = [service.name for service in settings.services]
        async with AsyncExitStack() as stack:
            scraped = settings.metrics_port is not None
            stack.enter_context(telemetry("openher", settings, scraped=scraped))
            if not is_encoder_fetched():
                from openher_host.first_start import fetch_while_serving

                load(ModelSettings)  # a wrong setting is named before the download, not after it
                await fetch_while_serving(settings, listener, announce_early)
            # Loading a model blocks the loop, and with it the handler that asyncio puts on Ctrl-C.
            graceful = signal.signal(signal.SIGINT, signal.default_int_handler)
            models = await stack.enter_async_context(load_models(settings, services))
            signal.signal(signal.SIGINT, graceful)
            runtime = await stack.enter_async_context(open_runtime(settings))
            if settings.metrics_port is not None:
                from openher_host.probes import serve_probes

                private = stack.enter_context(listen(settings.metrics_host, settings.metrics_port))
                await stack.enter_async_context(serve_probes(private, runtime.check))
            await stack.enter_async_context(run_services(runtime, models, listener, services))
            gc.freeze()  # the modules need never be searched for garbage again
            address_file.write_text(url)
            yield RunningSystem(url, models.chat.being_set_up)


def exit_if_stopping_hangs(settings: Settings) -> None:
    """End the process by force once it should have stopped. All that was accepted is on disk."""
    timer = threading.Timer(_drain_seconds(settings) + _STOP_SECONDS, os._exit, [1])
    timer.daemon = True
    timer.start()
