"""A chat model that runs on this machine."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import PIPE
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from openher_contracts.insight import ModelStatus
from openher_models.chat.answers import checked
from openher_models.chat.capabilities import LOCAL
from openher_models.chat.local.quantize import QUIET_ENGINE
from openher_models.chat.types import ChatRequest, Chunk, ModelError, Truncated
from openher_runtime.errors import SetupError

_ROOM_TO_GROW = 0.2  # the share of memory by which the engine may grow before it is restarted
_SPARE_CACHE = 0.05  # the share in which it may keep the prompts of other talks
_MAX_SPARE_CACHE_BYTES = 10**9
# Huge pages would make the cache take memory far ahead of what has been written to it.
_ENVIRONMENT = QUIET_ENGINE | {"NUMPY_MADVISE_HUGEPAGE": "0"}


def memory_bytes() -> int:
    """The machine's memory, or a container's share of it."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


class LocalModel:
    """Runs `engine` as a child process, and gives it one request at a time."""

    name = "local"
    can = LOCAL
    status = ModelStatus()

    def __init__(self, folder: Path, label: str, timeout: float) -> None:
        self.label = label
        self._folder = folder
        self._timeout = timeout
        self._engine: asyncio.subprocess.Process | None = None
        # The engine writes a last line after loading, and after each request, even if abandoned.
        self._pending_ends = 0
        self._last_request: ChatRequest | None = None
        self._one_at_a_time = asyncio.Lock()

    async def load(self) -> None:
        try:
            await self._until_idle()
        except ModelError as error:
            raise SetupError(
                f"The model in {self._folder} cannot be loaded ({error.detail}). Delete it."
            ) from None

    def stream(self, request: ChatRequest) -> AsyncGenerator[Chunk, None]:
        return checked(
            self._generate(request), {"model": self.name, "purpose": request.purpose}, self._timeout
        )

    async def close(self) -> None:
        if engine := self._engine:
            self._engine = None
            with suppress(ProcessLookupError):
                engine.kill()
            await engine.wait()

    async def _generate(self, request: ChatRequest) -> AsyncGenerator[str, None]:
        async with self._one_at_a_time:
            await self._until_idle()
            self._ask(request)
            self._last_request = request
            cut = False
            try:
                while piece := await self._receive():
                    cut = piece["cut"]
                    yield piece["text"]
            finally:
                self._send("")  # stops an answer that is left unread
        if cut:
            raise Truncated

    async def _until_idle(self) -> None:
        if self._engine is None or self._engine.returncode is not None:
            await self._start()
        while self._pending_ends:
            await self._receive()

    async def _start(self) -> None:
        await self.close()
        self._pending_ends = 1
        spare_bytes = min(int(memory_bytes() * _SPARE_CACHE), _MAX_SPARE_CACHE_BYTES)
        self._engine = await asyncio.create_subprocess_exec(
            *[sys.executable, "-m", "openher_models.chat.local.engine"],
            *[str(self._folder), str(spare_bytes)],
            env=os.environ | _ENVIRONMENT,
            stdin=PIPE,
            stdout=PIPE,
            start_new_session=True,  # Ctrl-C must stop the services first
        )

    def _ask(self, request: ChatRequest) -> None:
        self._send(json.dumps(asdict(request)))
        self._pending_ends += 1

    def _send(self, line: str) -> None:
        if self._engine and self._engine.stdin and not self._engine.stdin.is_closing():
            self._engine.stdin.write(f"{line}\n".encode())

    async def _receive(self) -> dict[str, Any] | None:
        """The next piece of an answer, or `None` at its end."""
        line = b""
        if self._engine and self._engine.stdout:
            line = await self._engine.stdout.readline()
        fields: dict[str, Any] = (
            json.loads(line) if line else {"error": "probably too little memory"}
        )
        if "error" in fields:
            await self.close()
            message = "The local model failed. `openher doctor` shows its reason."
            raise ModelError("model_unavailable", message, detail=fields["error"])
        if "overflow" in fields:
            raise ModelError("model_overflow", "That is more than the local model can read.")
        if "grown" not in fields:
            return fields
        self._pending_ends -= 1
        if fields["grown"] > memory_bytes() * _ROOM_TO_GROW:
            await self._start()  # it loads, and reads the last prompt again, while the user reads
            if last := self._last_request:
                self._last_request = None
                self._ask(replace(last, max_tokens=1))
        return None
