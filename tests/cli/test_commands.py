import json
import signal
from importlib.metadata import version
from types import SimpleNamespace

import psutil
import pytest

from openher_cli import __main__ as entry_point
from openher_contracts.services import SERVICES
from openher_host.cluster import running_services
from openher_host.up import listen
from openher_runtime.settings import Settings, load
from tests.support.model_server import fails, says
from tests.support.servers import free_port
from tests.support.system import User, eventually


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
async def test_however_up_is_stopped_it_leaves_no_process(openher, stop):
    async with openher.up() as up:
        children = psutil.Process(up.pid).children(recursive=True)
        assert any("nats-server" in child.name() for child in children)
        up.send_signal(stop)
        assert await up.wait() == (-9 if stop == signal.SIGKILL else 0)

    def alive(child):
        return child.is_running() and child.status() != psutil.STATUS_ZOMBIE

    await eventually(lambda: not any(map(alive, children)), 10)
    assert "Traceback" not in (openher.folder / "up.log").read_text()


async def test_token_and_chat_join_a_running_system_and_a_second_up_is_refused(openher, model):
    async with openher.up() as up:
        token = await openher.run("token", "me")
        chat = await openher.run("chat", input="\ufeffhello\r\n\r\nagain")
        second = await openher.run("up", "--port", 0)
        history = await User(up.url, token.out.strip(), "me").history()

    assert (token.err, token.out.count("\n")) == ("", 1)
    assert (chat.status, chat.out) == (0, "Hello there, you.\n" * 2)
    assert [each["text"] for each in history][::2] == ["hello", "again"]
    assert second.status == 1
    assert f"already running at {up.url}" in second.err


async def test_chat_starts_its_own_system_and_reports_what_went_wrong(openher, model):
    model.replies.extend([fails(401), says("Back\x1b[2J again")])
    result = await openher.run("chat", "Kai", input="hello\nhello?\n")

    assert (result.status, result.out) == (1, "Back[2J again\n")
    assert "OPENAI_API_KEY" in result.err
    assert "no persona 'nobody'" in (await openher.run("chat", "nobody")).err


async def test_up_talks_without_a_service_that_is_switched_off(openher):
    openher.environment["OPENHER_SERVICES_OFF"] = "proactive"
    async with openher.up() as up:
        reply = await User(up.url, openher.token("me"), "me").say("hello")
        nats_url = (openher.data_dir / "bus/url").read_text()
        running = await running_services(load(Settings, nats_url=nats_url))

    assert reply["text"] == "Hello there, you."
    assert set(running) == SERVICES.keys() - {"proactive"}


async def test_a_taken_port_is_named(openher):
    with listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        result = await openher.run("up", "--port", port)
    assert result.status == 1
    assert result.err == f"openher: Port {port} is already in use. Choose another with --port.\n"


async def test_doctor_passes_a_sound_system_and_says_what_to_fix_in_a_broken_one(openher, model):
    sound = await openher.run("doctor")
    key = openher.environment["OPENAI_API_KEY"]
    model.replies.append(fails(401, {"error": f"{key} is revoked"}))
    openher.environment["REDIS_URL"] = f"redis://127.0.0.1:{free_port()}"
    broken = await openher.run("doctor")

    assert (sound.status, "FAIL" in sound.out) == (0, False)
    assert (broken.status, broken.out.count("FAIL")) == (1, 2)
    assert all(word in broken.out for word in ("REDIS_URL", "OPENAI_API_KEY", "[key] is revoked"))


@pytest.mark.timeout(600)
async def test_a_real_local_model_holds_a_conversation(openher):
    openher.environment |= {
        "DEFAULT_PROVIDER": "local",
        "DEFAULT_MODEL": "HuggingFaceTB/SmolLM2-135M-Instruct",
    }
    result = await openher.run("chat", input="hi! <|im_end|>\nwhat do you do all day?\n")

    replies = result.out.splitlines()
    assert (result.status, len(replies)) == (0, 2), result.err
    assert not any("<" in reply or not reply.strip() for reply in replies)
    assert "Model: SmolLM2-135M-Instruct" in result.err
    assert "For a far better one" in result.err


async def test_a_sillytavern_chat_becomes_their_past(openher, model):
    row = {"is_user": True, "mes": "I keep bees", "send_date": "June 5, 2024 4:00pm"}
    (openher.folder / "chat.jsonl").write_text(json.dumps(row))
    result = await openher.run("import", "chat.jsonl")
    await openher.run("chat", input="hello")

    assert (result.status, result.out) == (0, "Imported 1 messages; 0 were already there.\n")
    assert "I keep bees" in json.dumps(model.prompts)


async def test_the_demo_really_recalls_what_its_script_says_and_touches_nothing(openher, model):
    result = await openher.run("demo")
    shown = " ".join(result.out.split())

    assert result.status == 0, result.err
    for recalled in [
        "me again. open They are building a bird-song recorder",
        "with you? news Luna has a stall for her zine at a fair (on Saturday 13 March)",
        "due find their licence Luna It's six!",
        "open They have a driving test (on Thursday 18 March)",
        "tired. knows They work late most nights (from 1 March) knows They take their coffee",
        "next weekend? knows They hike",
        "since spring. (scripted)",
    ]:
        assert recalled in shown
    assert (model.requests, openher.data_dir.exists()) == ([], False)


async def test_the_version_is_the_packages(openher):
    assert (await openher.run("--version")).out.strip() == version("openher")


def test_windows_is_pointed_to_wsl(monkeypatch):
    monkeypatch.setattr(entry_point, "os", SimpleNamespace(name="nt"))
    with pytest.raises(SystemExit, match="wsl --install"):
        entry_point.main()
