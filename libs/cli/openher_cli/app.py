"""The commands. Each imports what it needs when it runs, so that `--help` is instant."""

import io
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter, validators

from openher_cli.options import DataDir, read_settings
from openher_cli.personas import commands
from openher_contracts.services import SERVICES

if isinstance(sys.stdout, io.TextIOWrapper):  # her words may hold what the locale cannot show
    sys.stdout.reconfigure(errors="backslashreplace")


def _version() -> str:
    from importlib.metadata import version

    return version("openher")


app = App(
    name="openher",
    version=_version,
    help_format="plaintext",  # Markdown takes a quarter of the time to load
    help="AI beings with a personality, drives and a memory of you. On its own, runs `up`.",
    default_parameter=Parameter(negative=()),
)

app.command(commands.app)

Port = Annotated[int, Parameter(validator=validators.Number(gte=0, lte=65535))]

if TYPE_CHECKING:  # a type checker cannot follow a computed `Literal`
    ServiceName = str
else:
    ServiceName = Literal[*SERVICES]


def _run(work: Coroutine[Any, Any, int]) -> int:
    import uvloop

    return uvloop.run(work)


@app.default
@app.command
def up(
    *,
    host: str = "127.0.0.1",
    port: Port = 8000,
    data_dir: DataDir = None,
    no_browser: bool = False,
) -> int:
    """Run the whole system on this machine. On a terminal, print a sign-in link.

    Args:
        host: The address to listen on.
        port: The port to listen on.
        no_browser: Do not open the link.
    """
    from openher_cli.up import run_up

    return _run(run_up(read_settings(data_dir), host, port, browser=not no_browser))


@app.command
def serve(
    service: ServiceName,
    /,
    *,
    host: str = "127.0.0.1",
    port: Port | None = None,
    data_dir: DataDir = None,
) -> int:
    """Run one replica of one service, against NATS_URL and REDIS_URL.

    Args:
        service: Which one.
        host: The address to listen on.
        port: The gateway's port (8000), or another service's port for health and metrics.
    """
    from openher_host.serve import run_serve

    return _run(run_serve(read_settings(data_dir), service, host, port))


@app.command
def chat(persona: str = "luna", /, *, url: str | None = None, data_dir: DataDir = None) -> int:
    """Talk in the terminal, starting the system if none is running.

    With piped input, she answers each line.

    Args:
        persona: Who to talk to.
        url: A gateway that is running elsewhere, with the same secret.
    """
    from openher_cli.chat import run_chat

    return _run(run_chat(read_settings(data_dir), persona.lower(), url))


@app.command
def demo(*, live: bool = False) -> int:
    """Watch three weeks of a friendship, on a simulated clock.

    Args:
        live: Have your model write her replies, which are otherwise scripted.
    """
    from openher_cli.demo.run import run_demo

    return _run(run_demo(read_settings(None), live=live))


@app.command(name="import")
def import_chat(
    file: Path, persona: str = "luna", /, *, url: str | None = None, data_dir: DataDir = None
) -> int:
    """Give her a SillyTavern chat file (.jsonl) as your shared past.

    Args:
        file: The chat, as SillyTavern exports it.
        persona: Whose past it becomes.
        url: A gateway that is running elsewhere, with the same secret.
    """
    from openher_cli.chat import run_import

    return _run(run_import(read_settings(data_dir), persona.lower(), file, url))


@app.command
def token(
    user: str,
    /,
    *,
    days: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=36500))] = 365,
    data_dir: DataDir = None,
) -> None:
    """Print an access token.

    Args:
        user: Any name or id. The browser link and `chat` sign in as `me`.
        days: How long it lasts.
    """
    from datetime import timedelta

    from openher_runtime.tokens import Tokens

    print(Tokens.of(read_settings(data_dir)).issue(user, timedelta(days=days)))


@app.command
def referrals(*, data_dir: DataDir = None) -> int:
    """Print how many crisis referrals were made in each year."""
    from openher_cli.operator import show_referrals

    return _run(show_referrals(read_settings(data_dir)))


@app.command
def clear_minor(user: str, /, *, data_dir: DataDir = None) -> int:
    """Let a user who said they were a minor talk again, once you know that they are an adult.

    Args:
        user: The name in their token.
    """
    from openher_cli.operator import clear_user

    return _run(clear_user(read_settings(data_dir), user))


@app.command
def backup(file: Path, /, *, data_dir: DataDir = None) -> int:
    """Save all data in one file. The system may be running."""
    from openher_cli.backup import run_backup

    return _run(run_backup(read_settings(data_dir), file))


@app.command
def restore(file: Path, /, *, replace: bool = False, data_dir: DataDir = None) -> int:
    """Load a backup into the data folder, or into REDIS_URL. Stop the services first.

    Args:
        replace: Delete what the store already holds.
    """
    from openher_cli.backup import run_restore

    return _run(run_restore(read_settings(data_dir), file, replace=replace))


@app.command
def events(*, past: bool = False, data_dir: DataDir = None) -> int:
    """Print being events as they happen, one JSON object a line.

    Args:
        past: Begin with those of the last seven days.
    """
    from openher_cli.operator import follow_events

    return _run(follow_events(read_settings(data_dir), past=past))


dead_letters = App(name="dead-letters", help="List or replay events that a service gave up on.")
app.command(dead_letters)


@dead_letters.default
@dead_letters.command(name="list")
def list_dead_letters(*, data_dir: DataDir = None) -> int:
    """Print the number, time, service, kind, trace id and error of each."""
    from openher_cli import operator

    return _run(operator.list_dead_letters(read_settings(data_dir)))


@dead_letters.command
def replay(*numbers: int, data_dir: DataDir = None) -> int:
    """Send them again: all, or those with these numbers."""
    from openher_cli import operator

    return _run(operator.replay_dead_letters(read_settings(data_dir), set(numbers)))


@app.command
def doctor(*, data_dir: DataDir = None) -> int:
    """Try every part, and say how to fix what fails."""
    from openher_cli.doctor.run import run_doctor

    return _run(run_doctor(read_settings(data_dir)))
