"""A stand-in model server on loopback. It speaks all four wire formats, under `/<provider>/`."""

import asyncio
import json
from collections import deque
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.provider_rules import KEY, broken_rule, has_key
from tests.support.wire_events import wire_of

# With no tags, the reflex's guess at the cues stands.
FRIENDLY = '{"seen":[2,1,1,5,0,2,0],"needs":[1,0,0,0,0],"bond":[0,0,1],"risk":0}'
REPLY = "<inner>secret thought</inner>\n<text>Hello there, you.</text>"
THOUGHT = object()  # a step: some thinking, in the wire's own field for it


@dataclass
class Answer:
    """A step is text to stream, seconds to pause, an event to wait for, or a raw event or bytes."""

    steps: list = field(default_factory=list)
    ending: str | None = "done"  # or "truncated", "refused", or None for a stream that just stops
    status: int = 200
    body: dict | None = None
    headers: dict = field(default_factory=dict)


def says(text, size=4, **options):
    return Answer([text[start : start + size] for start in range(0, len(text), size)], **options)


def judges(*tags, scores=FRIENDLY, **fields):
    """The critic's answer, with tags. The first is the language."""
    return says(json.dumps(json.loads(scores) | {"tags": tags} | fields))


def fails(status, body=None, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Answer(status=status, body=body or {"error": {"message": "no"}}, headers=named)


def instructions(body):
    return json.dumps(body.get("system") or body.get("systemInstruction") or body["messages"][0])


def is_hers(body):
    return not (is_critic(body) or is_study(body) or is_merge(body))


def is_critic(body):
    return "You score" in instructions(body)


def is_study(body):
    return "You keep a companion's notes" in instructions(body)


def is_merge(body):
    return "You merge a companion's notes" in instructions(body)


def claim(text, message, quote, **more):
    return {"text": text, "kind": "fact", "message": message, "quote": quote} | more


def extracts(*claims, summary="", **more):
    return says(json.dumps({"facts": claims, "closed": [], "summary": summary} | more), size=200)


class ModelServer:
    """Scripted answers are used first, in order; then `usual` gives them."""

    def __init__(self):
        self.url = ""
        self.reset()

    def reset(self):
        self.replies, self.scores, self.lessons = deque(), deque(), deque()
        self.requests, self.rejections = [], []
        self.models = ["text-embedding-x", "stand-in"]
        self.pages = {}  # by the end of their paths: what the server says of its models
        self.usual = lambda body: says(FRIENDLY if is_critic(body) else REPLY)
        self.usual_lesson = lambda _: extracts()
        self.usual_merge = lambda _: says('{"themes":[]}')
        self.slots = nullcontext()  # with a lock here, it answers one call at a time

    @property
    def prompts(self):
        return [body for body in self.requests if is_hers(body)]

    @property
    def studies(self):
        return list(filter(is_study, self.requests))

    @property
    def newest(self):
        """The last turn of her last prompt: the notes and the message."""
        return self.prompts[-1]["messages"][-1]["content"]

    @property
    def notebook(self):
        """What her last prompt had in view, in its cached part."""
        return self.prompts[-1]["messages"][0]["content"].partition("you send</text>")[2]

    @property
    def known(self):
        """All that her last prompt held but the history."""
        return self.notebook + self.newest

    def environment(self):
        return {
            "DEFAULT_PROVIDER": "openai",
            "DEFAULT_MODEL": "stand-in",
            "OPENAI_BASE_URL": f"{self.url}/compatible/v1",
            "OPENAI_API_KEY": KEY,
        }

    async def describe(self, request):
        for ending, page in self.pages.items():
            if request.path.endswith(ending):
                return web.json_response(page)
        if request.path.endswith("/api/tags"):
            return web.json_response({"models": [{"name": name} for name in self.models]})
        if request.path.endswith("/v1/models"):
            return web.json_response({"data": [{"id": name} for name in self.models]})
        raise web.HTTPNotFound

    async def chat(self, request):
        if request.path.endswith("/api/show"):
            return await self.describe(request)
        async with self.slots:
            return await self._chat(request)

    async def _chat(self, request):
        provider, body = request.match_info["provider"], await request.json()
        if not has_key(provider, request.headers):
            return web.json_response({"error": {"message": "bad key"}}, status=401)
        if rule := broken_rule(provider, request, body):
            self.rejections.append(rule)
            return web.json_response({"error": {"message": rule}}, status=400)
        self.requests.append(body)
        if is_study(body):
            script, usual = self.lessons, self.usual_lesson
        elif is_merge(body):
            script, usual = (), self.usual_merge
        else:
            script, usual = self.scores if is_critic(body) else self.replies, self.usual
        answer = script.popleft() if script else usual(body)
        if answer.body:
            return web.json_response(answer.body, status=answer.status, headers=answer.headers)

        wire = wire_of(provider)
        response = web.StreamResponse(headers={"Content-Type": wire.content_type})

        async def send(events):
            for event in events:
                await response.write(wire.line(event).encode())

        with suppress(ConnectionError):
            await response.prepare(request)
            await send(wire.start())
            loop = asyncio.get_running_loop()
            due = loop.time()  # pauses add up exactly, however late each one ends
            for step in answer.steps:
                match step:
                    case _ if step is THOUGHT:
                        await send(wire.thought())
                    case bytes():
                        await response.write(step)
                    case str():
                        await send(wire.text(step))
                    case dict() | list():
                        await send([step])
                    case asyncio.Event():
                        await step.wait()
                        due = loop.time()
                    case _:
                        await asyncio.sleep((due := due + step) - loop.time())
            if answer.ending:
                await send(wire.end(answer.ending))
        return response


@asynccontextmanager
async def serving(*routes):
    """Yields the address."""
    app = web.Application(client_max_size=2**24)
    app.add_routes(routes)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def model_server():
    server, path = ModelServer(), "/{provider}/{rest:.*}"
    async with serving(web.post(path, server.chat), web.get(path, server.describe)) as server.url:
        yield server
