"""Runs every service in one process, and opens the ports that a process listens on."""

import errno
import gc
import os
import resource
import signal
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from openher_host.folder import claim
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings

_STOP_SECONDS = 18  # after the time to drain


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
async def whole_system(settings: Settings, host: str, port: int) -> AsyncIterator[str]:
    """Run the services that are switched on, and yield the gateway's address.

    What can fail quickly is tried before anything slow, imports included.
    """
    with claim(settings.data_dir) as address_file, listen(host, port) as listener:
        from openher_host.system import load_models, open_runtime, run_services
        from openher_runtime.telemetry import telemetry

        settings = settings.model_copy(update={"drain_seconds": _drain_seconds(settings)})
        services = [service.name for service in settings.services]
        async with AsyncExitStack() as stack:
            scraped = settings.metrics_port is not None
            stack.enter_context(telemetry("openher", settings, scraped=scraped))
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
            url = url_of(listener)
            address_file.write_text(url)
            yield url


def exit_if_stopping_hangs(settings: Settings) -> None:
    """End the process by force once it should have stopped. All that was accepted is on disk."""
    timer = threading.Timer(_drain_seconds(settings) + _STOP_SECONDS, os._exit, [1])
    timer.daemon = True
    timer.start()
