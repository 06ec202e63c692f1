"""The private NATS server: what happens when it hangs, dies or loses data."""

import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from openher_contracts.base import Being
from openher_contracts.bus.events import TurnReceived
from openher_host import nats_program
from openher_host import private_nats as module
from openher_host.folder import locked
from openher_host.nats_program import find_nats
from openher_host.private_nats import private_nats
from openher_runtime.bus import Router, connect_bus, topology
from openher_runtime.bus.durability import stream_folder
from openher_runtime.errors import SetupError, Unavailable
from openher_runtime.settings import Settings
from openher_runtime.tasks import running
from tests.support.system import START, eventually, running_system

BEING = Being(user="someone", persona="luna")


def server_of(parent, folder):
    [server] = [
        child
        for child in psutil.Process(parent).children(recursive=True)
        if "nats-server" in child.name() and is_alive(child) and folder.samefile(child.cwd())
    ]
    return server


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL])
async def test_a_server_that_hangs_or_dies_is_replaced(tmp_path, model, monkeypatch, fault):
    monkeypatch.setattr(module, "SILENCE_SECONDS", 1)
    monkeypatch.setattr(module, "PROBE_SECONDS", 0.1)
    async with running_system(tmp_path, model, None) as system:
        user, bus = system.user(), system.runtime.bus
        await user.say("before")
        url = (tmp_path / "bus/url").read_text()
        (failed := server_of(None, tmp_path / "bus")).send_signal(fault)
        await eventually(lambda: bus.client.stats["reconnects"] and bus.connected)
        await user.say("after")

        assert [each["text"] for each in await user.history()][::2] == ["before", "after"]
        assert not is_alive(failed)
        assert (tmp_path / "bus/url").read_text() == url


async def test_a_server_that_has_failed_to_write_takes_messages_again(tmp_path, model, monkeypatch):
    """A limit on the size of its files stands in for a full disk."""
    monkeypatch.setattr(module, "SILENCE_SECONDS", 1)
    monkeypatch.setattr(module, "PROBE_SECONDS", 0.1)
    monkeypatch.setattr("openher_runtime.bus.connection.JETSTREAM_SECONDS", 0.5)
    event = TurnReceived(being=BEING, at=START, id="a", text="long " * 3000)
    async with (
        private_nats(tmp_path) as server,
        running(server.watch()),
        connect_bus(server.url, Settings(), store_dir=tmp_path) as bus,
    ):
        process = server_of(None, tmp_path)
        if not hasattr(process, "rlimit"):
            pytest.skip("only Linux can limit another process")
        soft, hard = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (10_000, hard))
        with pytest.raises(Unavailable):
            await bus.publish(event)
        process.rlimit(psutil.RLIMIT_FSIZE, (soft, hard))

        async def taken():
            with suppress(Unavailable):
                await bus.publish(event)
                return await bus.streams.jetstream.get_last_msg(topology.TURNS, event.subject)

        assert TurnReceived.model_validate_json((await eventually(taken)).data) == event


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
async def test_a_hung_server_does_not_outlive_up(openher, stop):
    async with openher.up() as up:
        (hung := server_of(up.pid, openher.data_dir / "bus")).suspend()
        up.send_signal(stop)
        assert await up.wait() == (0 if stop == signal.SIGTERM else -9)
    await eventually(lambda: not is_alive(hung))


async def test_a_hung_server_from_an_earlier_release_does_not_block_the_start(tmp_path):
    (tmp_path / "nats.conf").write_text('listen: "127.0.0.1:-1"\nports_file_dir: "."')
    with locked(tmp_path / "lock", wait=0, busy="") as lock:
        command = [find_nats().path, "-c", "nats.conf"]
        hung = subprocess.Popen(command, cwd=tmp_path, pass_fds=[lock])  # noqa: ASYNC220
    bystander = subprocess.Popen(["sleep", "60"], cwd=tmp_path)  # noqa: ASYNC220
    try:
        await eventually(lambda: any(tmp_path.glob("*.ports")))
        hung.send_signal(signal.SIGSTOP)
        async with private_nats(tmp_path) as server, connect_bus(server.url, Settings()):
            assert (hung.wait(), bystander.poll()) == (-9, None)
    finally:
        for process in (hung, bystander):
            process.kill()
            process.wait()


@pytest.mark.parametrize("clean", [True, False])
async def test_what_was_handled_comes_again_only_after_a_crash_and_nothing_is_skipped(
    tmp_path, clean
):
    """The crash is a power cut that kept the consumers' progress, and lost the stream's end."""
    seen = []

    async def handle(event: TurnReceived):
        seen.append(event.id)

    async def hear(*ids):
        async with private_nats(tmp_path) as server, connect_bus(server.url, Settings()) as bus:
            router = Router("memory")
            router.on_event(handle)
            await bus.serve(router)
            for id in ids:
                await bus.publish(TurnReceived(being=BEING, at=START, id=id, text="hello"))
            await eventually(lambda: ids[-1] in seen)
            await bus.drain(1)
            await bus.streams.jetstream.stream_info(topology.TURNS)

    messages = stream_folder(tmp_path, topology.TURNS) / "msgs"
    await hear("a")
    earlier = {file: file.read_bytes() for file in messages.iterdir()}
    await hear("b", "c")
    if not clean:
        (tmp_path / "stopped-cleanly").unlink()
        for file, data in earlier.items():
            file.write_bytes(data)
    await hear("d")
    assert "".join(seen) == ("abcd" if clean else "abcad")


async def test_an_older_server_never_opens_a_newer_ones_streams(tmp_path):
    async with private_nats(tmp_path):
        pass
    assert nats_program.series_of((tmp_path / "version").read_text()) == find_nats().series
    (tmp_path / "version").write_text("9.0")
    with pytest.raises(SetupError, match=r"Install 9\.0 or later"):
        async with private_nats(tmp_path):
            pass
