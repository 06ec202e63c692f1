"""`openher chat` and `import`: find or start the system, and use it as any client would."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator
from concurrent.futures import CancelledError
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import chain
from pathlib import Path

import httpx
import tzlocal
from websockets import ConnectionClosed, InvalidHandshake

from openher_cli import age
from openher_cli.options import OWNER
from openher_cli.printable import printable
from openher_cli.waiting import wait_for_first_start, wait_for_model
from openher_client import Client, Conversation, Refused
from openher_contracts.memories import Imported
from openher_host import folder
from openher_host.console import notify
from openher_host.up import whole_system
from openher_personas.catalog import load_personas
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings
from openher_runtime.tokens import Tokens

_RECENT_MESSAGES = 6
_STOPPED = "The system has stopped. All that it accepted is kept."


async def run_chat(settings: Settings, persona: str, gateway: str | None) -> int:
    token = Tokens.of(settings).issue(OWNER)
    try:
        async with _system(settings, persona, gateway) as url, Client(url, token) as client:
            async with client.converse(persona):  # refuses an unknown persona, before any wait
                await _offer_timezone(client)
            await wait_for_model(client)
            if not _is_interactive():
                return await _answer_lines(client, persona)
            async with client.converse(persona) as conversation:
                await _talk(client, persona, conversation)
            return 0
    except Refused as refusal:
        raise SetupError(str(refusal)) from None
    except (InvalidHandshake, httpx.HTTPError):
        if gateway is None:
            raise SetupError(_STOPPED) from None
        raise SetupError(f"{gateway} is not an OpenHer gateway, or is not ready.") from None
    except ConnectionClosed:
        raise SetupError(_STOPPED) from None


async def _talk(client: Client, persona: str, conversation: Conversation) -> None:
    from openher_cli.terminal import Terminal

    name = next(each.name for each in await client.personas() if each.id == persona)
    newest = conversation.seq or 0
    recent = await client.messages(persona, after=max(newest - _RECENT_MESSAGES, 0))
    await Terminal(client, conversation, name).run(recent)


async def run_import(settings: Settings, persona: str, file: Path, gateway: str | None) -> int:
    data = file.read_bytes()
    token = Tokens.of(settings).issue(OWNER)
    async with _system(settings, persona, gateway) as url, Client(url, token) as client:
        notify("Importing. A long chat takes a few seconds for each thousand messages.")
        try:
            await _offer_timezone(client)  # the file's times are local ones
            done = await _import(client, persona, data)
        except Refused as refusal:
            raise SetupError(f"{file}: {refusal}") from None
        except httpx.HTTPError:
            raise SetupError(f"{url} did not answer as a gateway does.") from None
    print(printable(_report(done)))
    return 0


async def _import(client: Client, persona: str, data: bytes) -> Imported:
    """Import the chat, after asking about their age if the server wants that answered."""
    try:
        return await client.import_sillytavern(persona, data)
    except Refused as refusal:
        if refusal.error.code != age.CONFIRM_AGE:
            raise
        question = str(refusal)
    if not _is_interactive():
        raise SetupError(f"{question} {age.HOW_TO_ANSWER_LATER}")
    from openher_cli.terminal import ask_age

    if (adult := await ask_age(question)) is None:
        raise SetupError("That was no answer, so nothing was imported.")
    await client.profile(adult=adult)
    return await client.import_sillytavern(persona, data)


def _report(done: Imported) -> str:
    report = [f"Imported {done.imported} messages; {done.already_known} were already there."]
    for title, notes in [("Left out", done.left_out), ("Changed", done.changed)]:
        for note in notes:
            lines = ", ".join(map(str, note.lines))
            if note.count > len(note.lines):
                lines += ", ..."
            which = f"line {lines}" if note.count == 1 else f"{note.count} lines ({lines})"
            report.append(f"{title} {which}: {note.reason}.")
    return "\n".join(report)


@asynccontextmanager
async def _system(settings: Settings, persona: str, url: str | None) -> AsyncIterator[str]:
    """Yield `url`, or the address of the system on the data folder, which is started if need be."""
    if url and not url.startswith(("http://", "https://")):
        raise SetupError("--url looks like http://127.0.0.1:8000")
    async with AsyncExitStack() as stack:
        waited = False
        while url is None:
            try:
                with folder.claim(settings.data_dir):
                    _check_persona(settings, persona)
                if settings.nats_url:
                    notify(
                        "Starting every service on NATS_URL. To use a running gateway, add --url."
                    )
                url, _ = await stack.enter_async_context(whole_system(settings, "127.0.0.1", 0))
            except folder.InUse:
                url = folder.address(settings.data_dir)
                if url:
                    await wait_for_first_start(url)
                elif not waited:
                    notify("Waiting for the OpenHer that is starting on this data folder.")
                waited = True
                await asyncio.sleep(0)
        yield url


def _check_persona(settings: Settings, persona: str) -> None:
    known = load_personas(settings)
    if persona not in known:
        raise SetupError(f"There is no persona {persona!r}. Try: {', '.join(known)}.")


def _is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


async def _offer_timezone(client: Client) -> None:
    """Save this machine's time zone, only for a user who has none: it may be far from them."""
    if (zone := _timezone()) and (await client.profile()).timezone is None:
        try:
            await client.profile(timezone=zone)
        except Refused as refusal:
            notify(f"This machine's time zone was not saved. {refusal}")


def _timezone() -> str | None:
    try:
        is_named = getattr(tzlocal.get_localzone(), "key", None)
        return tzlocal.get_localzone_name() if is_named else None
    except (LookupError, ValueError):
        return None


async def _answer_lines(client: Client, persona: str) -> int:
    """Print her reply to each line of standard input, and return the exit status.

    It uses HTTP, which waits for a helpline that comes after her reply.
    """
    status = 0
    shown: set[str] = set()
    async for line in _lines():
        if line.strip():
            try:
                reply = await client.say(persona, line.strip())
                for notice in reply.notices:
                    if notice.id not in shown:
                        notify(notice.text)
                shown = {notice.id for notice in reply.notices}
                print(printable(reply.text), flush=True)
            except Refused as refusal:
                notify(f"openher: {refusal}")
                if refusal.error.code == age.CONFIRM_AGE:
                    notify(age.HOW_TO_ANSWER_LATER)
                status = 1
            except httpx.TransportError:
                raise SetupError(_STOPPED) from None
    return status


async def _lines() -> AsyncIterator[str]:
    """Yield the lines of standard input, read on a thread that never holds up the exit."""
    loop = asyncio.get_running_loop()
    lines = asyncio.Queue[str | None](1)

    def read() -> None:
        with (
            open(0, encoding="utf-8-sig", errors="replace", closefd=False) as source,
            suppress(CancelledError, RuntimeError),  # the loop has ended
        ):
            for line in chain(source, [None]):
                asyncio.run_coroutine_threadsafe(lines.put(line), loop).result()

    threading.Thread(target=read, daemon=True).start()
    while (line := await lines.get()) is not None:
        yield line
