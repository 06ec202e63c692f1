"""What a real `openher up` does to the disk and the network, native code and children included."""

import os
import re
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from huggingface_hub.constants import HF_HOME

from openher_host.nats_program import find_nats
from tests.support.system import User, until

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not on PATH")


async def traced_turn(openher, text, *options):
    """The process's id, its NATS address, and its calls in the order in which they finished."""
    file = openher.folder / "calls"
    openher.program = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-yy",
        "-o",
        file,
        *options,
        *openher.program,
    ]
    async with openher.up() as tracer:
        [up] = psutil.Process(tracer.pid).children()
        try:
            nats = (openher.data_dir / "bus/url").read_text()
            async with User(tracer.url, openher.token("me"), "me").connect() as talk:
                await talk.say(text)
                await until(talk, "message", role="being")
        finally:
            up.send_signal(signal.SIGTERM)
            await tracer.wait()
    return up.pid, nats, file.read_text(errors="replace").splitlines()


def fresh_home(openher):
    """A home with nothing in it, and none of the opt-outs that this process has set."""
    (home := openher.folder / "home").mkdir()
    (bin := openher.folder / "bin").mkdir()
    (bin / "nats-server").symlink_to(find_nats().path)
    unset = re.compile(r"XDG_|.*TELEMETRY|DO_NOT_TRACK|CI$|.*_OFFLINE")
    openher.environment = {k: v for k, v in openher.environment.items() if not unset.match(k)}
    path = f"{bin}{os.pathsep}{os.environ['PATH']}"
    openher.environment |= {"HOME": str(home), "HF_HOME": HF_HOME, "PATH": path}
    return home


def left_in(home):
    ours = home / ".cache/openher"
    return [each for each in home.rglob("*") if each.is_file() and not each.is_relative_to(ours)]


async def test_a_message_is_on_disk_before_it_is_accepted_and_before_it_leaves_the_bus(openher):
    slow_disk = "--inject=fsync,fdatasync:delay_enter=20ms"  # so that no order is luck
    traced = "--trace=write,writev,pwrite64,sendto,fsync,fdatasync"
    pid, _, calls = await traced_turn(openher, "zanzibar", traced, slow_disk, "-z", "-s9000")

    def first(pattern, after=0):
        return next(at for at in range(after, len(calls)) if re.search(pattern, calls[at]))

    block = r"\(\d+<.*OPENHER_TURNS/msgs/\d+\.blk>"
    published = first(rf"write.*{block}.*zanzibar")
    accepted = first(r"TCP.*accepted")
    assert first(rf"sync{block}", published) < accepted
    for name in ["OPENHER_TURNS/msgs", "OPENHER_TURNS/meta.inf", "OPENHER_TURNS", "bus", "data"]:
        assert first(rf"sync\(\d+<.*/{name}>") < accepted

    stored = first(r"write.*state\.db-wal>.*zanzibar")
    acknowledged = first(r"TCP.*PUB \$JS\.ACK\.OPENHER_TURNS\.memory-turn-received[.\d]* +0")
    assert first(r"sync\(\d+<.*state\.db-wal>", stored) < acknowledged
    turn = calls[first(r"TCP.*Upgrade: websocket") : acknowledged]
    assert not [call for call in turn if re.match(rf"{pid} +f(data)?sync.*state\.db", call)]


async def test_a_turn_reaches_only_the_provider_and_leaves_no_device_id(openher, encoder):
    home = fresh_home(openher)
    _, nats, calls = await traced_turn(openher, "hello", "--trace=connect,sendto,sendmsg,sendmmsg")

    addresses = re.findall(r'sin6?_port=htons\((\d+)\)[^}]*?"([^"]+)"', "\n".join(calls))
    provider = openher.environment["OPENAI_BASE_URL"]
    expected = {re.search(r"127\.0\.0\.1:\d+", url)[0] for url in (provider, nats)}
    assert {f"{host}:{port}" for port, host in addresses} == expected
    assert "keywords alone" not in (openher.folder / "up.log").read_text()
    assert left_in(home) == []


def test_the_voice_leaves_no_device_id_when_used_as_a_library(openher):
    home = fresh_home(openher)
    script = """
import openher_models.media.voices, piper, huggingface_hub.constants as hub
assert hub.HF_HUB_DISABLE_TELEMETRY"""
    subprocess.run([sys.executable, "-c", script], env=openher.environment, check=True)
    assert left_in(home) == []
