"""`openher up`: every service in one process."""

import asyncio
import errno
import gc
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from openher_host.console import notify
from openher_host.folder import claim
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings
from openher_runtime.tokens import Tokens

OWNER = "me"
_STOP_SECONDS = 18  # after the time to drain


def allow_many_files() -> None:
    """Each client is an open file, and 1,024 is a usual limit."""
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
    """Short unless it is set, since a person is waiting."""
    return settings.drain_seconds if "drain_seconds" in settings.model_fields_set else 2


@asynccontextmanager
async def whole_system(settings: Settings, host: str, port: int) -> AsyncIterator[str]:
    """Yields the gateway's address. What can fail quickly is tried before anything slow."""
    with claim(settings.data_dir) as address, listen(host, port) as listener:
        from openher_contracts.services import SERVICES
        from openher_host.system import load_models, open_runtime, run_services
        from openher_runtime.telemetry import telemetry

        settings = settings.model_copy(update={"drain_seconds": _drain_seconds(settings)})
        async with AsyncExitStack() as stack:
            scraped = settings.metrics_port is not None
            stack.enter_context(telemetry("openher", settings, scraped=scraped))
            # Loading a model blocks the loop, and with it the handler that asyncio puts on Ctrl-C.
            graceful = signal.signal(signal.SIGINT, signal.default_int_handler)
            models = await stack.enter_async_context(load_models(settings, SERVICES))
            signal.signal(signal.SIGINT, graceful)
            runtime = await stack.enter_async_context(open_runtime(settings))
            if settings.metrics_port is not None:
                from openher_host.probes import serve_probes

                private = stack.enter_context(listen(settings.metrics_host, settings.metrics_port))
                await stack.enter_async_context(serve_probes(private, runtime.check))
            await stack.enter_async_context(run_services(runtime, models, listener))
            gc.freeze()  # the modules need never be searched for garbage again
            address.write_text(url := url_of(listener))
            yield url


async def run_up(settings: Settings, host: str, port: int, *, browser: bool) -> int:
    stop = asyncio.Event()
    async with whole_system(settings, host, port) as url:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        link = f"{url}/#token={Tokens.of(settings).issue(OWNER)}"
        notify(f"Data: {settings.data_dir}\n\nOpenHer is up. Ctrl-C stops it. To talk, open:\n")
        if sys.stdout.isatty():
            print(f"  {link}\n", flush=True)
        else:  # it may be a log
            print(f"  {url}\n", flush=True)
            notify("To sign in, add /#token= and the token that `openher token me` prints.")
        if browser and _has_a_screen():
            _open_browser(link)
        await stop.wait()
        _exit_after(_drain_seconds(settings) + _STOP_SECONDS)
    return 0


def _open_browser(link: str) -> None:
    """In a process of its own: a browser may print the link, or not return until it is closed."""
    opener = subprocess.Popen(
        [sys.executable, "-I", "-c", "import webbrowser; webbrowser.open(input())"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    threading.Thread(target=opener.communicate, args=[link.encode()], daemon=True).start()


def _exit_after(seconds: float) -> None:
    """End the process even if stopping gets stuck. All that was accepted is on the disk."""
    timer = threading.Timer(seconds, os._exit, [1])
    timer.daemon = True
    timer.start()


def _has_a_screen() -> bool:
    """Without one, `webbrowser` would take over the terminal with a text browser."""
    return sys.platform == "darwin" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
