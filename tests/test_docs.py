"""The manual names only what exists, leaves nothing out, and its examples work."""

import asyncio
import json
import os
import re
import signal
import sys
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

from openher_cli.app import app
from openher_models.settings import ModelSettings
from openher_runtime.settings import Settings
from tests.support.fleet import get
from tests.support.servers import free_port, nats_server
from tests.support.system import User, eventually

ROOT = Path(__file__).parents[1]
PAGES = {p: p.read_text(encoding="utf-8") for p in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
MANUAL = "\n".join(PAGES.values())


def example(page, words):
    blocks = re.findall(r"```\w+\n(.*?)```", PAGES[ROOT / "docs" / page], re.DOTALL)
    [block] = [each for each in blocks if words in each]
    return block


@asynccontextmanager
async def shell(openher, script):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    options = {"cwd": openher.folder, "env": openher.environment | {"PATH": path}}
    process = await asyncio.create_subprocess_exec(
        "sh", "-ec", script, stdout=PIPE, start_new_session=True, **options
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


async def output(openher, script):
    async with shell(openher, script) as process:
        out, _ = await process.communicate()
    assert process.returncode == 0
    return out.decode()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", PAGES[target].lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


def test_the_way_through_the_code_leads_to_functions_that_are_there():
    page = ROOT / "docs/architecture.md"
    steps = re.findall(r"^\| \d+\. .*\]\((.*)\) \| `(\w+)` \|$", page.read_text(), re.MULTILINE)
    assert steps
    for path, name in steps:
        assert f"def {name}(" in (page.parent / path).read_text()


def test_the_settings_are_those_that_the_manual_names():
    fields = [*Settings.model_fields.values(), *ModelSettings.model_fields.values()]
    ours = {field.alias for field in fields if field.alias.startswith("OPENHER_")}
    assert set(re.findall(r"OPENHER_[A-Z_]+[A-Z]\b", MANUAL)) == {*ours, "OPENHER_BEINGS"}


def test_the_commands_are_those_that_the_manual_names():
    commands = {name for name in app if not name.startswith("-")}
    assert set(re.findall(r"\bopenher ([a-z][a-z-]+)", MANUAL)) == commands


async def test_the_examples_for_one_machine_work(openher):
    (soul := openher.data_dir / "personas/wren/SOUL.md").parent.mkdir(parents=True)
    soul.write_text(example("personas.md", "name: Wren"))
    async with openher.up() as up:
        here = up.url.removeprefix("http://")
        curl = example("interface.md", "curl").replace("localhost:8000", here)
        (openher.folder / "mine.py").write_text(
            example("interface.md", "import Client").replace("localhost:8000", here)
        )
        reply = json.loads(await output(openher, curl.replace("luna", "wren")))
        printed = await output(openher, "TOKEN=$(openher token me) python mine.py")
        assert printed == f"{reply['text']}\n" == "Hello there, you.\n"
        assert "Restored" in await output(openher, example("operations.md", "openher backup"))
        paths = (await get(f"{up.url}/openapi.json")).json()["paths"]
    for path in paths:
        assert path.removeprefix("/v1/beings/{persona}") in PAGES[ROOT / "docs/interface.md"]


async def test_the_example_for_the_services_apart_works(openher, own_redis):
    port = free_port()
    with nats_server(openher.folder) as nats:
        script = example("operations.md", "for service").replace("--port 8000", f"--port {port}")
        script = script.replace("nats://127.0.0.1:4222", nats.url)
        async with shell(openher, script.replace("redis://127.0.0.1:6379", own_redis)) as process:
            token = (await process.stdout.readline()).decode().strip()
            user = User(f"http://127.0.0.1:{port}", token, "me")

            async def ready():
                await asyncio.sleep(0.2)
                return (response := await get(f"{user.url}/readyz")) and response.is_success

            await eventually(ready, 90)
            assert (await user.say("hello"))["text"] == "Hello there, you."

            openher.environment |= {"NATS_URL": nats.url, "REDIS_URL": own_redis}
            backup = ROOT / "tests/formats/1/backup.zip"
            assert "Stop these" in (await openher.run("restore", backup, "--replace")).err
            assert "all are running" in (await openher.run("doctor")).out
            assert "another secret" in (await openher.run("chat", "--url", user.url)).err
