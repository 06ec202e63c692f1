"""`openher up`: runs the whole system, and shows the way to the web client."""

import asyncio
import os
import signal
import subprocess
import sys
import threading

from openher_cli.options import OWNER
from openher_host.console import notify
from openher_host.up import exit_if_stopping_hangs, whole_system
from openher_runtime.settings import Settings
from openher_runtime.tasks import running
from openher_runtime.tokens import Tokens


async def run_up(settings: Settings, host: str, port: int, *, browser: bool) -> int:
    stop = asyncio.Event()
    wants_browser = browser and _has_a_screen()

    def open_browser_once(url: str) -> None:
        nonlocal wants_browser
        if wants_browser:
            wants_browser = False
            _open_browser(_link(settings, url))

    def announce_early(url: str) -> None:
        """Standard output is left alone: a program may take its line to mean that all is up."""
        notify("The first start has something to download. This page shows how far it is:\n")
        notify(f"  {_link(settings, url) if sys.stderr.isatty() else url}\n")
        open_browser_once(url)

    async with whole_system(settings, host, port, announce_early) as (url, chat):
        from openher_host.progress import show_until_ready

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        notify(f"Data: {settings.data_dir}\n\nOpenHer is up. Ctrl-C stops it. To talk, open:\n")
        if sys.stdout.isatty():
            print(f"  {_link(settings, url)}\n", flush=True)
        else:  # it may be a log
            print(f"  {url}\n", flush=True)
            notify("To sign in, add /#token= and the token that `openher token me` prints.")
        open_browser_once(url)
        async with running(show_until_ready(chat)):
            await stop.wait()
        exit_if_stopping_hangs(settings)
    return 0


def _link(settings: Settings, url: str) -> str:
    return f"{url}/#token={Tokens.of(settings).issue(OWNER)}"


def _open_browser(link: str) -> None:
    """Open it from another process: a browser may print the link, or block until it is closed."""
    opener = subprocess.Popen(
        [sys.executable, "-I", "-c", "import webbrowser; webbrowser.open(input())"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    threading.Thread(target=opener.communicate, args=[link.encode()], daemon=True).start()


def _has_a_screen() -> bool:
    """Whether there is a desktop. Without one, a text browser would take over the terminal."""
    return sys.platform == "darwin" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
