"""A nats-server of our own: on loopback, with a password, kept running, and gone when we are."""

import asyncio
import json
import os
import secrets
import shutil
import signal
import subprocess
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

import nats.errors
import psutil
import structlog
from nats.aio.client import Client
from nats.js import JetStreamContext
from nats.js.errors import APIError

from openher_host.folder import InUse, locked
from openher_host.nats_program import NatsProgram, find_nats, series_of
from openher_runtime.bus import topology
from openher_runtime.bus.durability import stream_folder
from openher_runtime.disk import fsync, make_folder
from openher_runtime.errors import SetupError
from openher_runtime.tasks import Watchdog, running

SILENCE_SECONDS = 10.0
PROBE_SECONDS = 2.0
_START_SECONDS = 30
_STOP_SECONDS = 3
_ROOM_TO_RESTART = 2**20  # bytes: on a full disk, a server can damage the streams that it opens

# Runs the server, and prints its exit status.
# It stops the server once our end of its standard input closes, which even kill -9 brings about.
# `kill 0` reaches the script's own process group, which holds only it and the server.
_SUPERVISOR = f"""
exec 3<&0
"$@" & server=$!
(read -r _ <&3; kill -INT $server; sleep {_STOP_SECONDS}; kill -KILL 0) &
wait $server
echo $?
kill -KILL 0
"""
_CONFIG = """
listen: "127.0.0.1:-1"
ports_file_dir: "."
log_file: "nats.log"
jetstream {{ store_dir: ".", max_file_store: 4GB {sync} }}
authorization {{ user: openher, password: "{password}" }}
"""
_NO_SUCH_MESSAGE = 2**62
_ARGUMENTS = ["-c", "nats.conf"]
# For one client, more threads only spin, and a roomy heap saves next to no time.
_GO_SETTINGS = {"GOMAXPROCS": "1", "GOGC": "25"}

log = structlog.get_logger()


class PrivateNats:
    """Starts, stops and replaces the server, always at the same address."""

    def __init__(self, program: NatsProgram, folder: Path, lock: int) -> None:
        self.folder = folder
        self._program = program
        self._lock = lock
        self._password = secrets.token_hex(16)
        self._port = -1  # any that is free
        self._supervisor: subprocess.Popen[bytes] | None = None
        self._stopped_cleanly = folder / "stopped-cleanly"

    @property
    def url(self) -> str:
        return f"nats://openher:{self._password}@127.0.0.1:{self._port}"

    def configure(self) -> None:
        sync = ", sync_interval: always" if self._program.series >= (2, 10) else ""
        config = self.folder / "nats.conf"
        config.touch(0o600)
        config.write_text(_CONFIG.format(sync=sync, password=self._password))
        (self.folder / "nats.log").unlink(missing_ok=True)

    async def start(self) -> None:
        await asyncio.to_thread(self._prepare)
        command = [self._program.path, "--port", str(self._port), *_ARGUMENTS]
        self._supervisor = subprocess.Popen(  # noqa: ASYNC220
            ["sh", "-c", _SUPERVISOR, "sh", *command],
            cwd=self.folder,
            env=os.environ | _GO_SETTINGS,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[self._lock],
            start_new_session=True,  # Ctrl-C must stop the services first
        )
        for _ in range(_START_SECONDS * 50):
            with suppress(StopIteration, ValueError):
                ports = json.loads(next(self.folder.glob("*.ports")).read_text())
                self._port = int(ports["nats"][0].rpartition(":")[2])
                return
            if self._supervisor.poll() is not None:
                break
            await asyncio.sleep(0.02)
        raise SetupError(f"nats-server did not start; see {self.folder / 'nats.log'}.")

    def stop(self) -> None:
        """Ask the server to stop, and wait for its supervisor, which kills one that does not."""
        if self._supervisor is None:
            return
        with suppress(subprocess.TimeoutExpired, OSError):
            status, _ = self._supervisor.communicate(timeout=_STOP_SECONDS + 1)
            if status.strip() == b"0":
                fsync(*(self.folder / "jetstream").rglob("*"))
                self._stopped_cleanly.touch()
        self._kill()

    async def watch(self) -> None:
        """Replace the server whenever it exits or gets stuck. Runs for ever."""
        while True:
            log.warning("replacing the private NATS server", cause=await self._until_failure())
            self._kill()
            while shutil.disk_usage(self.folder).free < _ROOM_TO_RESTART:  # noqa: ASYNC110
                await asyncio.sleep(0.5)
            try:
                await self.start()
            except (SetupError, OSError) as error:
                log.warning("the private NATS server did not start", exc_info=error)
                await asyncio.sleep(PROBE_SECONDS)

    def _prepare(self) -> None:
        """Remove what the last server left: its port file and, after a crash, the consumers.

        A consumer may then be ahead of its stream, and would skip new events. Declared anew, it
        delivers all that is left.
        """
        for stale in self.folder.glob("*.ports"):
            stale.unlink()
        if self._stopped_cleanly.exists():
            self._stopped_cleanly.unlink()
            fsync(self.folder)
            return
        for stream in topology.EVENT_STREAMS:
            for consumer in stream_folder(self.folder, stream).glob("obs/*"):
                shutil.rmtree(consumer)

    def _kill(self) -> None:
        if supervisor := self._supervisor:
            self._supervisor = None
            with supervisor, suppress(ProcessLookupError, PermissionError):  # a Mac's word for gone
                os.killpg(supervisor.pid, signal.SIGKILL)

    async def _until_failure(self) -> str:
        """Wait until the server fails, and return how."""
        watchdog = Watchdog(SILENCE_SECONDS)
        try:
            async with running(watchdog.run(), self._probe(watchdog)):
                while self._supervisor and self._supervisor.poll() is None:  # noqa: ASYNC110
                    await asyncio.sleep(0.5)
        except TimeoutError:
            return "it is stuck"
        return "it has stopped"

    async def _probe(self, watchdog: Watchdog) -> None:
        while True:
            await asyncio.sleep(PROBE_SECONDS)
            with suppress(nats.errors.Error, OSError):
                await _check_streams(self.url)
                watchdog.feed()


async def _check_streams(url: str) -> None:
    """Ask the server what needs its file store, since one that is stuck still answers pings.

    It has its own connection, so that the answer does not queue behind the services' work.
    """

    async def ignore(_: Exception) -> None:
        pass

    client = Client()
    try:
        await client.connect(url, allow_reconnect=False, error_cb=ignore, connect_timeout=60)
        jetstream = client.jetstream(timeout=60)
        for stream in await jetstream.streams_info():
            await jetstream.consumers_info(str(stream.config.name))
            await _check_writable(jetstream, str(stream.config.name))
    finally:
        await client.close()


async def _check_writable(jetstream: JetStreamContext, stream: str) -> None:
    """Raise if the stream refuses changes, as a recent server's does after one failed write.

    Deleting a message that never was changes nothing, and gets that error, which names its file.
    """
    try:
        await jetstream.delete_msg(stream, _NO_SUCH_MESSAGE)
    except APIError as error:
        if f"streams/{stream}/" in (error.description or ""):
            raise


@asynccontextmanager
async def private_nats(folder: Path) -> AsyncIterator[PrivateNats]:
    """Run a server on `folder`, and leave its address there for the operator's commands."""
    program = find_nats()
    make_folder(folder)
    with _claim(folder) as lock:
        _refuse_downgrade(program, folder)
        server = PrivateNats(program, folder, lock)
        url_file = folder / "url"
        try:
            server.configure()
            await server.start()
            url_file.touch(0o600)
            url_file.write_text(server.url)
            yield server
        finally:
            await asyncio.to_thread(server.stop)
            url_file.unlink(missing_ok=True)


@contextmanager
def _claim(folder: Path) -> Iterator[int]:
    """Yield a lock for the server to inherit, after killing any orphaned server that holds it."""
    busy = f"Another openher command is using {folder}. Try again when it has finished."
    with locked(folder / "owner", wait=10, busy=busy), ExitStack() as stack:
        try:
            lock = stack.enter_context(locked(folder / "lock", wait=1, busy=busy))
        except InUse:
            _kill_leftovers(folder)
            lock = stack.enter_context(locked(folder / "lock", wait=10, busy=busy))
        yield lock


def _kill_leftovers(folder: Path) -> None:
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.cmdline()[-2:] == _ARGUMENTS and folder.samefile(process.cwd()):
                process.kill()


def _refuse_downgrade(program: NatsProgram, folder: Path) -> None:
    """Raise if a newer server wrote the folder: this one might drop messages it cannot read."""
    record = folder / "version"
    written_by = record.read_text() if record.exists() else ""
    if series_of(written_by) > program.series:
        raise SetupError(
            f"{folder} was written by nats-server {written_by}, and {program.path} is older. "
            f"Install {written_by} or later. Or delete that folder, which holds no conversations, "
            "only work that was under way, dead letters and recent being events."
        )
    if series_of(written_by) < program.series:
        record.write_text(".".join(map(str, program.series)))
        fsync(record, folder)
