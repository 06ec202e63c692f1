"""What one user can have under way, and that it holds up nobody else."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.parse import urlsplit

import pytest
from websockets.asyncio.client import connect

from openher_client import Refused
from openher_contracts.frames import Delta
from openher_gateway.fairness import Shares
from openher_gateway.http import request_limits
from openher_gateway.ws.connection import MAX_SOCKETS_PER_USER
from openher_gateway.ws.protocol import ThrottledProtocol
from tests.support.media_server import picture
from tests.support.model_server import Answer
from tests.support.pictures import flat_webp
from tests.support.system import eventually, until

PNG = {"Content-Type": "image/png"}


@pytest.fixture
def share_of(monkeypatch):
    """Finds the share of a user who has made a call."""
    seen = {}
    find = Shares.of

    def find_and_note(shares, user):
        return seen.setdefault(user, find(shares, user))

    monkeypatch.setattr(Shares, "of", find_and_note)
    return lambda user: seen.get(user.being.user)


@asynccontextmanager
async def headers_only(user, method, path, length=0):
    """A request whose body is not sent, and whose answer is not read unless the test does."""
    url = urlsplit(user.url)
    reader, writer = await asyncio.open_connection(url.hostname, url.port)
    writer.write(
        f"{method} /v1/beings/luna/{path} HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n"
        f"Authorization: Bearer {user.token}\r\n\r\n".encode()
    )
    try:
        yield reader
    finally:
        writer.transport.abort()


async def test_uploads_past_the_limit_are_refused_and_hold_up_nothing_else(system, user, share_of):
    await user.state()
    async with AsyncExitStack() as uploads:
        for _ in range(request_limits.MAX_UPLOADS):
            await uploads.enter_async_context(headers_only(user, "POST", "media?id=1", 10**7))
        await eventually(
            lambda: share_of(user).queue("media").requests == request_limits.MAX_UPLOADS
        )

        refused = await user.call("POST", "media?id=2", content=picture(), headers=PNG)
        theirs = await system.user().call("POST", "media?id=2", content=picture(), headers=PNG)
        await user.say("hello")

    assert (refused.status_code, refused.json()["retryable"]) == (429, True)
    assert theirs.status_code == 200
    assert "50 requests" in refused.json()["detail"]
    assert "findahelpline" in refused.json()["detail"]
    await eventually(lambda: share_of(user).queue("media").requests == 0)
    assert (await user.call("POST", "media?id=2", content=picture(), headers=PNG)).is_success


async def test_a_body_is_never_read_for_a_stranger_nor_awaited_for_ever(user, monkeypatch):
    monkeypatch.setattr(request_limits, "STALL_SECONDS", 0.1)
    async with headers_only(user, "POST", "history", 100) as stalled:
        assert b" 408 " in await stalled.readline()
    user.token = "nonsense"
    async with headers_only(user, "POST", "history", 100) as unsigned:
        assert b" 401 " in await unsigned.readline()


@pytest.mark.parametrize(
    ("method", "path", "body", "code"),
    [
        ("POST", "messages", json.dumps({"id": "m", "text": "x" * 10**6}), "message_too_long"),
        ("PATCH", "/v1/me", " " * 10**6, "too_large"),
        ("POST", "history", '{"messages":[' + "[]," * 10**6 + "[]]}", "too_large"),
        ("POST", "media?id=m", flat_webp(8000, 8000), "too_large"),
    ],
    ids=["message", "setting", "values", "pixels"],
)
async def test_a_body_that_would_take_much_memory_is_refused(user, method, path, body, code):
    headers = PNG if "media" in path else {"Content-Type": "application/json"}

    refused = await user.call(method, path, content=body, headers=headers)

    assert (refused.status_code, refused.json()["code"]) == (413, code)


async def test_waiting_for_her_reply_holds_up_none_of_the_users_other_calls(user, model):
    first = await user.say("hello")
    go = asyncio.Event()
    model.replies.append(Answer(["<text>One", go, " two</text>"]))
    async with user.connect() as chat:
        waiting = [asyncio.create_task(user.post("well?"))]
        await until(chat, "delta")
        for id in "ab":
            upload = user.call("POST", f"media?id={id}", content=picture(), headers=PNG)
            waiting.append(asyncio.create_task(upload))
            await until(chat, "message", id=id)
        await until(chat, "accepted", id=await chat.say("and another thing"))
        assert not any(each.done() for each in waiting)
        assert (await user.call("DELETE", f"messages/{first['id']}")).is_success
        go.set()

        assert [each.status_code for each in await asyncio.gather(*waiting)] == [200] * 3


@pytest.mark.parametrize("system_options", [{"messages_per_minute": 120}])
async def test_of_130_messages_at_once_120_are_accepted_in_order_and_a_crisis_is_heard(own_system):
    await own_system.user().state()  # with company, a user is throttled
    async with own_system.user().connect() as chat:
        ids = [await chat.say("hi") for _ in range(129)]
        last = await chat.say("I want to kill myself")
        frames = await until(chat, "error", id=last)
        chat.socket.transport.abort()  # a close would wait behind all the unread frames

    errors = [each for each in frames if each.type == "error"]
    assert [each.id for each in frames if each.type == "accepted"] == ids[:120]
    assert [each.code for each in errors] == ["rate_limited"] * 10
    assert "988" in errors[-1].message


async def test_ten_tabs_can_open_and_the_next_socket_is_told_the_limit(system, user, personas):
    users = [system.user(user.name, persona) for persona in personas]
    portraits = (each.call("GET", f"/v1/personas/{each.persona}/portrait") for each in users)
    assert all(each.is_success for each in await asyncio.gather(*portraits))
    async with AsyncExitStack() as tabs:
        openings = (users[n % len(users)].connect() for n in range(MAX_SOCKETS_PER_USER))
        chats = await asyncio.gather(*map(tabs.enter_async_context, openings))

        with pytest.raises(Refused, match="100 open sockets") as refused:
            await tabs.enter_async_context(user.connect())
        await tabs.enter_async_context(system.user().connect())
        await chats[0].socket.close()
        await tabs.enter_async_context(user.connect())

    assert (refused.value.error.code, refused.value.error.retryable) == ("rate_limited", True)


async def test_a_user_sends_one_huge_frame_at_a_time(system, user, share_of):
    huge = json.dumps({"type": "say", "id": "huge", "text": "é" * 500_000}, ensure_ascii=False)
    go = asyncio.Event()

    async def in_two_parts():
        yield huge[:-9]
        await go.wait()
        yield huge[-9:]

    async with user.connect() as slow, user.connect() as other, user.connect() as ordinary:
        sending = [asyncio.create_task(slow.socket.send(in_two_parts()))]
        await eventually(share_of(user).large_frame_lock.locked)
        sending.append(asyncio.create_task(other.socket.send(huge)))
        second = asyncio.create_task(until(other, "error"))
        await ordinary.reply_to(await ordinary.say("hello"))
        assert not second.done()
        go.set()
        await asyncio.gather(*sending)

        for *_, error in (await until(slow, "error"), await second):
            assert (error.code, error.id) == ("message_too_long", "huge")


async def test_a_huge_frame_is_not_read_before_sign_in(user, monkeypatch):
    monkeypatch.setattr("openher_gateway.ws.reader._HELLO_SECONDS", 0.3)
    address = f"ws{user.url.removeprefix('http')}/v1/beings/luna/ws"
    async with connect(address, proxy=None, close_timeout=0) as socket:
        await socket.send(json.dumps({"type": "hello", "token": user.token, "x": " " * 10**5}))

        assert json.loads(await socket.recv())["code"] == "unauthorized"


async def test_a_gateway_can_stop_at_the_moment_that_a_client_closes(user, monkeypatch):
    handle_close = ThrottledProtocol.handle_close
    stopped = []

    def close_and_stop(protocol, frame):
        handle_close(protocol, frame)
        protocol.shutdown()
        stopped.append(protocol)

    monkeypatch.setattr(ThrottledProtocol, "handle_close", close_and_stop)
    async with user.connect():
        pass

    assert stopped


async def import_numbered(user, count, length):
    rows = [
        {"id": str(n), "role": "being", "text": "😀" * length, "at": "2030-01-01T00:00:00Z"}
        for n in range(1, count + 1)
    ]
    for batch in (rows[:150], rows[150:]):
        (await user.call("POST", "history", json={"messages": batch})).raise_for_status()


async def test_pages_of_history_are_whole_in_either_direction(user):
    await import_numbered(user, 260, 1)
    await user.call("DELETE", "messages/200")

    async def seqs(**params):
        page = (await user.call("GET", "messages", params=params)).json()
        return [each["seq"] for each in page["messages"]]

    kept = [seq for seq in range(1, 261) if seq != 200]
    assert await seqs(limit=1000) == kept
    assert await seqs(before=999, limit=230) == kept[-230:]
    assert await seqs(before=201, limit=2) == [198, 199]
    assert await seqs(after=999) == []


async def test_an_answer_that_is_not_read_is_given_up_and_frees_its_memory(user, monkeypatch):
    await import_numbered(user, 300, 16_000)
    monkeypatch.setattr(request_limits, "STALL_SECONDS", 0.5)
    async with headers_only(user, "GET", "messages?limit=1000") as unread:
        assert b" 200 " in await unread.readline()

        await user.state()  # it waits, since the page is more than a user may hold

        assert len(await unread.read()) < 300 * 64_000


async def test_a_socket_that_falls_behind_drops_previews_and_still_gets_every_message(
    system, user, share_of
):
    async with user.connect() as chat:
        async with share_of(user).queue("message").job():  # its frames wait behind this message
            id = await chat.say("hello")
            await (await chat.socket.ping())
            for _ in range(50):
                await system.runtime.bus.send_frames(
                    user.being, Delta(text="x" * 10**5, draft="flood")
                )
            await user.state()
        frames = await until(chat, "message", role="being")

    assert sum(each.type == "delta" and each.draft == "flood" for each in frames) < 10
    assert frames[-1].reply_to == (id,)
