"""A stand-in model server on loopback. It speaks all four wire formats, under `/<provider>/`."""

import asyncio
import json
from collections import deque
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.provider_rules import KEY, broken_rule, has_key

# With no tags, the reflex's guess at the cues stands.
FRIENDLY = '{"seen":[2,1,1,5,0,2,0],"needs":[1,0,0,0,0],"bond":[0,0,1],"risk":0}'
REPLY = "<inner>secret thought</inner>\n<text>Hello there, you.</text>"


@dataclass
class Answer:
    """A step is text to stream, seconds to pause, an event to wait for, or a raw event to send."""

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


def _instructions(body):
    return json.dumps(body.get("system") or body.get("systemInstruction") or body["messages"][0])


def is_hers(body):
    return not (is_critic(body) or is_study(body) or is_merge(body))


def is_critic(body):
    return "You score" in _instructions(body)


def is_study(body):
    return "You keep a companion's notes" in _instructions(body)


def is_merge(body):
    return "You merge a companion's notes" in _instructions(body)


def claim(text, message, quote, **more):
    return {"text": text, "kind": "fact", "message": message, "quote": quote} | more


def extracts(*claims, summary="", **more):
    return says(json.dumps({"facts": claims, "closed": [], "summary": summary} | more), size=200)


def openai_events(text=None, ending=None):
    if text is None and ending is None:
        return [{"choices": [{"delta": {"content": None, "reasoning_content": "hidden"}}]}]
    reason = {"done": "stop", "truncated": "length", "refused": "content_filter"}.get(ending)
    events = [{"choices": [{"delta": {"content": text}, "finish_reason": reason}]}]
    usage = {"prompt_tokens": 70, "completion_tokens": 5}
    return [*events, {"choices": [], "usage": usage}, "[DONE]"] if ending else events


def claude_events(text=None, ending=None):
    if text is not None:
        return [{"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}]
    if ending is None:
        thinking = {"type": "thinking_delta", "thinking": "hidden"}
        block = {"type": "content_block_delta", "delta": thinking}
        return [{"type": "message_start", "message": {}}, {"type": "ping"}, block]
    reason = {"done": "end_turn", "truncated": "max_tokens", "refused": "refusal"}[ending]
    return [{"type": "message_delta", "delta": {"stop_reason": reason}}, {"type": "message_stop"}]


def gemini_events(text=None, ending=None):
    if ending:
        reason = {"done": "STOP", "truncated": "MAX_TOKENS", "refused": "SAFETY"}[ending]
        return [{"candidates": [{"finishReason": reason}]}]
    part = {"text": "hidden", "thought": True} if text is None else {"text": text}
    return [{"candidates": [{"content": {"parts": [part]}}]}]


def ollama_events(text=None, ending=None):
    if ending:
        return [{"done": True, "done_reason": "length" if ending == "truncated" else "stop"}]
    message = {"content": "", "thinking": "hidden"} if text is None else {"content": text}
    return [{"message": message, "done": False}]


EVENTS = {"claude": claude_events, "gemini": gemini_events, "ollama": ollama_events}


class ModelServer:
    """Scripted answers are used first, in order; then `usual` gives them."""

    def __init__(self):
        self.url = ""
        self.reset()

    def reset(self):
        self.replies, self.scores, self.lessons = deque(), deque(), deque()
        self.requests, self.rejections = [], []
        self.models = ["text-embedding-x", "stand-in"]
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

    async def list_models(self, request):
        if request.path.endswith("/api/tags"):
            return web.json_response({"models": [{"name": name} for name in self.models]})
        return web.json_response({"data": [{"id": name} for name in self.models]})

    async def chat(self, request):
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

        kind = "application/x-ndjson" if provider == "ollama" else "text/event-stream"
        response = web.StreamResponse(headers={"Content-Type": kind})
        events = EVENTS.get(provider, openai_events)

        async def send(events):
            for event in events:
                data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
                line = f"{data}\n" if provider == "ollama" else f"data: {data}\n\n"
                await response.write(line.encode())

        with suppress(ConnectionError):
            await response.prepare(request)
            await send(events())
            loop = asyncio.get_running_loop()
            due = loop.time()  # pauses add up exactly, however late each one ends
            for step in answer.steps:
                match step:
                    case str():
                        await send(events(text=step))
                    case dict() | list():
                        await send([step])
                    case asyncio.Event():
                        await step.wait()
                        due = loop.time()
                    case _:
                        await asyncio.sleep((due := due + step) - loop.time())
            if answer.ending:
                await send(events(ending=answer.ending))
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
    async with serving(
        web.post(path, server.chat), web.get(path, server.list_models)
    ) as server.url:
        yield server
