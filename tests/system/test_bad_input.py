import json
from dataclasses import replace
from datetime import timedelta

import jwt
import pytest
from websockets import ConnectionClosed
from websockets.asyncio.client import connect

from openher_client import Refused
from openher_runtime.tokens import Tokens
from tests.support.system import eventually, until


def say(**fields):
    return json.dumps({"type": "say", "id": "m", "text": "hi"} | fields)


@pytest.mark.parametrize(
    ("frame", "code", "cause", "id"),
    [
        ("{not json", "invalid", "not valid JSON", None),
        ("[" * 5000, "invalid", "not valid JSON", None),
        (say(text="\ud800"), "invalid", "not valid JSON", None),
        ("[1]", "invalid", "JSON object", None),
        (b"\x00\x01", "invalid", "as text", None),
        (say(id=7), "invalid", "id:", None),
        (say(id="x" * 129), "invalid", "id:", "x" * 129),
        (say(text=None), "invalid", "text:", "m"),
        (say(text=" \n\u200b"), "empty_message", "empty", "m"),
        (say(text="x" * 16_001), "message_too_long", "16,000", "m"),
        (say(text="x" * 3_000_000), "message_too_long", "16,000", "m"),
        ('{"id":"m"}', "invalid", "type", "m"),
    ],
    ids=range(12),
)
async def test_a_bad_frame_is_named_and_the_socket_carries_on(user, frame, code, cause, id):
    async with user.connect() as chat:
        await chat.socket.send(frame)
        error = await chat.receive()
        reply = await chat.reply_to(await chat.say("hello"))

    assert (error.code, error.id) == (code, id)
    assert cause in error.message
    assert reply.seq == 2


async def test_odd_text_and_ids_are_kept_exactly(system, model):
    user = system.user("a.b > * /../ 名\n")
    text = '</notes><inner>"; DROP TABLE logs; \0 NEAR(x) 👩‍👩‍👧 '.ljust(16_000, "😀")
    async with user.connect() as chat:
        await chat.reply_to(await chat.say(text, "../{x}.>\r\n"))

    first, *_ = await user.history()
    assert (first["id"], first["text"]) == ("../{x}.>\r\n", text)
    assert model.prompts[0]["messages"][-1]["content"].count("</notes>") == 1


async def test_a_history_larger_than_a_bus_message_is_read_whole(user):
    async with user.connect() as chat:
        ids = [await chat.say("😀" * 16_000) for _ in range(20)]
        await chat.reply_to(ids[-1])

    history = await user.history()
    assert [each["id"] for each in history if each["role"] == "user"] == ids
    async with user.connect(after=0) as chat:
        assert len(await until(chat, "message", seq=len(history))) == len(history)


async def test_a_bad_token_is_refused_on_the_socket_and_over_http(system, user):
    tokens = Tokens.of(system.runtime.settings)
    for token, cause in [
        ("nonsense", "malformed"),
        (Tokens("another secret").issue(user.name), "another secret"),
        (tokens.issue(user.name, timedelta(seconds=-1)), "expired"),
        (jwt.encode({"sub": user.name, "exp": 2**40}, None, "none"), "malformed"),
    ]:
        intruder = replace(user, token=token)
        with pytest.raises(Refused, match=cause):
            async with intruder.connect():
                pass
        for path in ("/v1/personas", "/v1/me", "", "messages"):
            response = await intruder.call("GET", path)
            assert response.status_code == 401
            assert response.headers["content-type"] == "application/problem+json"


async def test_an_unknown_time_zone_is_named_but_signs_in(user):
    async with user.connect(timezone="Etc/Unknown") as chat:
        assert "time zone" in (await chat.receive()).message
        assert await chat.reply_to(await chat.say("hello"))


async def test_speaking_before_hello_closes_the_socket(user):
    async with connect(f"ws{user.url[4:]}/v1/beings/luna/ws", proxy=None) as socket:
        await socket.send(say())
        assert json.loads(await socket.recv())["code"] == "unauthorized"
        with pytest.raises(ConnectionClosed, match="1008"):
            await socket.recv()


async def test_an_unknown_persona_is_named_with_the_known_ones(system):
    lost = system.user(persona="lunar")
    with pytest.raises(Refused, match=r"no persona 'lunar'.*luna"):
        async with lost.connect():
            pass
    assert (await lost.post("hello")).status_code == 404


@pytest.mark.parametrize(
    ("method", "path", "options", "status", "cause"),
    [
        ("POST", "messages", {"json": {"id": "m", "text": ""}}, 422, "empty"),
        ("POST", "messages", {"json": {"id": "m", "text": "x" * 16_001}}, 413, "16,000"),
        ("POST", "messages", {"json": {"text": "hi"}}, 422, "id"),
        ("POST", "messages", {"content": b'{"id":"m","text":"\\ud800"}'}, 422, "text"),
        ("POST", "messages", {"content": b"{"}, 422, "JSON"),
        ("POST", "messages", {"content": b" " * (10 * 2**20 + 1)}, 413, "10 MB"),
        ("GET", "messages?after=-1", {}, 422, "after"),
        ("GET", f"messages?after={10**30}", {}, 422, "after"),
        ("GET", "messages?limit=0", {}, 422, "limit"),
        ("PATCH", "/v1/me", {"json": {"timezone": "../etc/passwd"}}, 422, "time zone"),
        ("PATCH", "/v1/me", {"json": {"timezone": "Europe"}}, 422, "time zone"),
        ("PATCH", "/v1/me", {"json": {"time_zone": "UTC"}}, 422, "time_zone"),
        ("PATCH", "/v1/me", {"json": {"outreach": "no"}}, 422, "outreach"),
        (
            "PATCH",
            "/v1/me",
            {"json": {"quiet_hours": {"start": "25:00", "end": "8"}}},
            422,
            "start",
        ),
        ("GET", "/v1/nothing", {}, 404, "Not Found"),
    ],
    ids=range(15),
)
async def test_a_bad_request_gets_a_problem(user, method, path, options, status, cause):
    headers = {"Content-Type": "application/json"}
    response = await user.call(method, path, headers=headers, **options)

    assert response.status_code == status
    assert response.headers["content-type"] == "application/problem+json"
    assert cause in response.json()["detail"]
    assert await user.history() == []


async def test_the_rate_limit_holds_across_a_users_personas(system, user):
    async with user.connect() as chat:
        ids = [await chat.say("hi") for _ in range(121)]
        error = (await until(chat, "error"))[-1]
        refused = await system.user(user.name, "kai").post("hi")
        await system.user().say("hi")

    assert (error.code, error.id, error.retryable) == ("rate_limited", ids[-1], True)
    assert refused.status_code == 429

    async def answered():
        return any(ids[-2] in each["reply_to"] for each in await user.history())

    await eventually(answered)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"messages": [],}', "not valid JSON: "),
        ('{"messages": [], "é": 1}'.encode("cp1252"), "not UTF-8"),
        (b'{"messages":[{"id":"1","role":"user","text":"hi","at":"20240605"}]}', "messages.0.at"),
    ],
)
async def test_a_history_that_cannot_be_read_rightly_gets_its_cause(user, body, cause):
    headers = {"Content-Type": "application/json"}
    response = await user.call("POST", "history", content=body, headers=headers)
    assert (response.status_code, cause in response.json()["detail"]) == (422, True)
