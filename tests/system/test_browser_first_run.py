"""The first minutes: what the web client and the terminal show while there is no model yet."""

import asyncio
import signal
from contextlib import asynccontextmanager, suppress

import pytest
from playwright.async_api import expect

from openher_client import Client
from openher_contracts.insight import ModelStatus
from openher_models import encoder
from openher_models.chat import choice
from openher_models.chat.capabilities import Capabilities
from openher_models.chat.types import ModelError
from tests.support.browser import write
from tests.support.chat_model import StandInModel
from tests.support.hub import hub_server
from tests.support.servers import free_port
from tests.support.system import eventually, in_own_task, running_system

HALF = ModelStatus(state="downloading", progress=0.5, message="Downloading it: 3 GB of 6 GB.")


@pytest.fixture
def chat():
    chat = StandInModel()
    chat.status = HALF
    chat.can = Capabilities(weights=1e9)
    return chat


@pytest.fixture
async def system(tmp_path, model, chat, monkeypatch):
    async def choose(*_):
        return chat

    monkeypatch.setattr(choice, "_open", choose)
    async with in_own_task(running_system(tmp_path, model, None)) as system:
        yield system


async def test_the_banner_and_a_messages_mark_go_once_she_can_answer(visit, user, chat):
    chat.will_answer(ModelError("model_loading", "Not yet."))
    chat.will_answer("Here I am.")
    page = await visit()
    banner = page.locator(".banner")
    await expect(banner).to_contain_text("3 GB of 6 GB")
    await expect(banner.get_by_role("progressbar")).to_have_attribute("value", "0.5")
    await write(page, "hello")
    await expect(page.get_by_role("alert")).to_contain_text("Luna will answer as soon as")

    chat.status = ModelStatus()
    [message] = await user.history()
    async with Client(user.url, user.token) as client:  # the page itself asks for nothing
        await client.say("luna", "hello", id=message["id"])

    await expect(page.locator("li.being .bubble").last).to_have_text("Here I am.")
    await expect(page.get_by_role("alert")).to_have_count(0)
    await expect(banner).to_be_hidden()


async def test_the_banner_speaks_chinese_and_gives_a_resting_providers_message(visit, chat):
    page = await visit(persona=None, locale="zh-CN")
    banner = page.locator(".banner")
    await expect(banner).to_have_text("正在下载 50%")

    chat.status = ModelStatus(state="resting", message="<b>Claude</b> is down.")

    await expect(banner).to_have_text("模型服务商暂时没有响应 <b>Claude</b> is down.")
    await expect(banner.get_by_role("progressbar")).to_be_hidden()


async def test_piped_chat_waits_for_the_model_and_shows_how_far_it_is(system, chat, openher):
    chat.will_answer("Here I am.")
    openher.environment["OPENHER_DATA_DIR"] = str(system.runtime.settings.data_dir)
    async with started(openher, "chat", "--url", system.url) as process:
        process.stdin.write(b"hello\n")
        assert await process.stderr.readline() == b"Downloading it: 3 GB of 6 GB.\n"
        assert chat.requests == []
        chat.status = ModelStatus()
        assert await process.stdout.readline() == b"Here I am.\n"


@asynccontextmanager
async def started(openher, *arguments):
    process = await openher.start(*arguments)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def shows(process, text):
    return await asyncio.wait_for(process.stderr.readuntil(text.encode()), 60)


async def test_a_first_start_shows_its_download_resumes_it_and_goes_on_signed_in(browser, openher):
    """The encoder's files are stand-ins, which move quickly. The system starts without it."""
    with hub_server() as hub:
        hub.add(encoder.MODEL, {"model.safetensors": bytes(4_000_000)})
        hub.add("google-bert/bert-base-uncased", {"vocab.txt": b"the"})
        hub.hold_at = 1_000_000
        openher.environment |= hub.environment(openher.folder)
        url = f"http://127.0.0.1:{(port := free_port())}"
        up = ["up", "--port", port, "--no-browser"]

        def parts():
            return openher.folder.glob("hub/*/blobs/*")

        async with started(openher, *up) as first:
            await shows(first, url)
            await eventually(lambda: any(part.stat().st_size for part in parts()))
            first.send_signal(signal.SIGINT)  # while the hub is silent
            assert await first.wait() == 130
            assert b"Traceback" not in await first.stderr.read()

        async with started(openher, *up) as second, await browser.new_context() as context:
            await shows(second, url)
            page = await context.new_page()
            await page.goto(f"{url}/#token={openher.token('me')}")
            await expect(page.get_by_role("main")).to_contain_text("1 MB of 4 MB")
            hub.released.set()

            await expect(page.get_by_role("heading")).to_have_text("Welcome to OpenHer")
            assert (await second.stdout.readline()).decode().strip() == url
            assert hub.starts[0] == 0 < hub.starts[1]
