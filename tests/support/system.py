"""The whole system inside the test's process, on a clock that the test can move."""

import asyncio
import secrets
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import httpx

from openher_client import converse
from openher_contracts.base import Being, digest
from openher_host.system import Models, open_runtime, run_services
from openher_host.up import listen, url_of
from openher_models.chat.choice import open_chat_models
from openher_models.media.choice import MediaProviders
from openher_models.settings import ModelSettings
from openher_runtime import schedule
from openher_runtime.bus.topology import EVENT_STREAMS
from openher_runtime.clock import SimulatedClock
from openher_runtime.service import Runtime
from openher_runtime.settings import Settings, load
from openher_runtime.tokens import Tokens

START = datetime(2030, 5, 1, 12, tzinfo=UTC)


@dataclass
class User:
    url: str
    token: str
    name: str
    persona: str = "luna"

    @property
    def being(self):
        return Being(user=digest(self.name), persona=self.persona)

    def connect(self, **options):
        return converse(self.url, self.token, self.persona, **options)

    async def call(self, method, path="", **options):
        """A path without a leading slash is under this user's being."""
        full = path if path.startswith("/") else f"/v1/beings/{self.persona}/{path}".rstrip("/")
        headers = {"Authorization": f"Bearer {self.token}"} | options.pop("headers", {})
        async with httpx.AsyncClient(verify=False, trust_env=False, timeout=60) as http:
            return await http.request(method, self.url + full, headers=headers, **options)

    async def post(self, text, id=None):
        return await self.call(
            "POST", "messages", json={"id": id or secrets.token_hex(4), "text": text}
        )

    async def say(self, text):
        return (await self.post(text)).raise_for_status().json()

    async def state(self):
        return (await self.call("GET")).raise_for_status().json()

    async def memories(self, query=""):
        response = await self.call("GET", "memories", params={"q": query})
        return response.raise_for_status().json()["memories"]

    async def history(self, notices=False):
        response = await self.call("GET", "messages", params={"limit": 1000})
        return [
            m for m in response.raise_for_status().json()["messages"] if notices or not m["notice"]
        ]


@dataclass
class System:
    runtime: Runtime
    url: str
    clock: SimulatedClock = field(init=False)

    def __post_init__(self):
        self.clock = self.runtime.clock

    async def skip(self, **duration):
        """Let work under way finish, move the clock, and let what that causes finish.

        It is slow without the `quick_schedules` fixture.
        """
        await self._until_idle()
        self.clock.skip(timedelta(**duration))
        await self._until_idle()

    async def _until_idle(self):
        async def activity():
            bus = self.runtime.bus
            queues = [q for s in EVENT_STREAMS for q in await bus.retention.queues(s)]
            unfinished = [q for q in queues if q.done is not None]
            unfinished += [t for t in asyncio.all_tasks() if t.get_name() == schedule.TASK_NAME]
            streams = [await bus.streams.jetstream.stream_info(s) for s in EVENT_STREAMS]
            return unfinished, [each.state.last_seq for each in streams]

        async def idle():
            before = await activity()
            await asyncio.sleep(8 * schedule.POLL_SECONDS)
            return not before[0] and before == await activity()

        await eventually(idle)

    def user(self, name=None, persona="luna"):
        name = name or secrets.token_hex(4)
        return User(self.url, Tokens.of(self.runtime.settings).issue(name), name, persona)


@asynccontextmanager
async def running_system(
    folder,
    server,
    encoder,
    *,
    model_timeout=None,
    clock=None,
    start=START,
    embedding_model=None,
    media_providers=None,
    models=None,
    **settings,
):
    """`models` are more settings for them. Unless asked, no failed message is taken up later,
    when it would take another test's scripted answer.
    """
    chosen = ModelSettings(
        **server.environment() | (models or {}), OPENHER_MODEL_TIMEOUT=model_timeout
    )
    purposes, perception = ["reply", "critic", "notes"], settings.get("perception")
    with listen("127.0.0.1", 0) as listener:
        async with (
            open_chat_models(chosen, purposes, perception, START.date(), print) as chat,
            open_runtime(
                load(
                    Settings,
                    data_dir=folder,
                    **{"ai_notices": False, "drain_seconds": 1, "late_reply_minutes": 0} | settings,
                ),
                clock or SimulatedClock(start),
            ) as runtime,
            run_services(
                runtime,
                Models(
                    chat, encoder, embedding_model or encoder, media_providers or MediaProviders()
                ),
                listener,
            ),
        ):
            yield System(runtime, url_of(listener))


@asynccontextmanager
async def in_own_task(context):
    """For fixtures, whose set-up and tear-down pytest runs in different tasks."""
    entered, finished = asyncio.get_running_loop().create_future(), asyncio.Event()

    async def hold():
        async with context as value:
            entered.set_result(value)
            await finished.wait()

    task = asyncio.create_task(hold())
    await asyncio.wait([task, entered], return_when=asyncio.FIRST_COMPLETED)
    try:
        if entered.done():
            yield entered.result()
    finally:
        finished.set()
        await task


def on_disk(system, *words):
    """The names of the files in the data folder that hold any of the words."""
    return files_holding(system.runtime.settings.data_dir, *words)


def files_holding(folder, *words):
    found = []
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            data = file.read_bytes()
            if any(word.encode() in data for word in words):
                found.append(file.name)
    return found


async def until(conversation, kind, seconds=40, **fields):
    """Every frame up to and including the first of that kind with those fields."""
    frames = []
    async with asyncio.timeout(seconds):
        while True:
            frames.append(frame := await conversation.receive())
            if frame.type == kind and all(getattr(frame, k) == v for k, v in fields.items()):
                return frames


async def eventually(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while True:
            result = condition()
            if result := await result if asyncio.iscoroutine(result) else result:
                return result
            await asyncio.sleep(0.02)
