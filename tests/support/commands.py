"""Runs `openher` as a user does: a process of its own, in a folder of its own."""

import asyncio
import os
import re
import signal
import sys
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from openher_runtime.settings import Settings, load
from openher_runtime.tokens import Tokens

OUR_SETTINGS = re.compile(r"OPENHER_|DEFAULT_|NATS_URL|REDIS_URL|EVERMEMOS_|.*_(API_KEY|BASE_URL)")

# Tests and benchmarks use the nats-server that is here, and fetch no release.
os.environ.setdefault("NATS_DOWNLOAD_URL", "off")


@dataclass
class Result:
    status: int
    out: str
    err: str


class Command:
    def __init__(self, folder, environment):
        inherited = {k: v for k, v in os.environ.items() if not OUR_SETTINGS.match(k)}
        self.folder = folder
        self.data_dir = folder / "data"
        self.environment = inherited | {"OPENHER_DATA_DIR": str(self.data_dir)} | environment
        self.program = [sys.executable, "-m", "openher_cli"]

    def token(self, user):
        return Tokens.of(load(Settings, data_dir=self.data_dir)).issue(user)

    async def start(self, *arguments, stderr=PIPE):
        return await asyncio.create_subprocess_exec(
            *self.program,
            *map(str, arguments),
            cwd=self.folder,
            env=self.environment,
            stdin=PIPE,
            stdout=PIPE,
            stderr=stderr,
        )

    async def run(self, *arguments, input=""):
        process = await self.start(*arguments)
        try:
            out, err = await process.communicate(input.encode())
        finally:
            with suppress(ProcessLookupError):
                process.kill()
        return Result(process.returncode, out.decode(), err.decode())

    @asynccontextmanager
    async def up(self):
        """Yields the process, with its `url`. Its log goes to `up.log`."""
        log = self.folder / "up.log"
        with log.open("ab") as file:
            process = await self.start("up", "--port", 0, "--no-browser", stderr=file)
        try:
            process.url = (await process.stdout.readline()).decode().strip()
            assert process.url, log.read_text()
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.send_signal(signal.SIGINT)
            await process.wait()
