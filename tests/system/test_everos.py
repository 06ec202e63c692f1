import asyncio
import json
from datetime import timedelta
from unittest.mock import Mock, call

import pytest
from aiohttp import web

from openher_memory.derived.everos.client import EverOS, EverOSError, Scope
from openher_memory.derived.everos.outbox import Outbox
from openher_runtime import metrics
from tests.support.everos import real_everos
from tests.support.model_server import serving
from tests.support.system import eventually, running_system


@pytest.mark.timeout(500)
async def test_with_the_real_server_she_remembers_on_a_machine_that_never_met_them(tmp_path, model):
    async with real_everos(tmp_path) as url:
        options = {"everos_url": f"{url}/api/v1/", "perception": "reflex"}
        client = EverOS(url, "")
        async with running_system(tmp_path / "old", model, None, **options) as system:
            user = system.user("walker")
            await user.say("FACT[loves hiking at Eagle Ridge] <|endoftext|>")
            await system.skip(seconds=1)
            scope = Outbox().scope(user.being)
            await eventually(lambda: client.is_buffering(scope))
            await system.skip(minutes=6)

            async def episodes():
                await asyncio.sleep(0.3)
                system.clock.skip(timedelta(seconds=30))
                return await client.search(scope, "hiking at Eagle Ridge")

            await eventually(episodes, 90)
            assert not await client.is_buffering(scope)
        async with running_system(tmp_path / "new", model, None, **options) as system:
            user = system.user("walker")
            await user.say("I love hiking at Eagle Ridge")

            async def remembered():
                await user.say("What about this weekend?")
                return model.known.count("FACT[loves hiking at Eagle Ridge]") == 2

            await eventually(remembered)
            await system.user("someone else").say("I love hiking at Eagle Ridge")
            assert "FACT" not in model.known

            assert (await user.call("DELETE")).json() == {"everos": "unreachable, not erased"}
            await user.say("I love hiking at Eagle Ridge")
            await user.say("What about this weekend?")
            assert "FACT" not in model.known
        await client.aclose()


class StandIn:
    """For what the real server cannot be made to do: fail on cue, hang, and delete."""

    def __init__(self):
        self.calls = []
        self.trouble = {}  # by search method, operation or "*": a status, or an event to wait for
        self.data = {}  # by operation

    async def handle(self, request):
        operation = request.match_info["operation"]
        body = await request.json()
        assert request.headers["Authorization"] == "Bearer key"
        match (
            self.trouble.get(body.get("method"))
            or self.trouble.get(operation)
            or self.trouble.get("*")
        ):
            case int(status):
                return web.json_response({}, status=status)
            case asyncio.Event() as hang:
                await hang.wait()
        self.calls.append((operation, body))
        return web.json_response({"data": self.data.get(operation, {})})

    def bodies(self, operation):
        return [body for name, body in self.calls if name == operation]

    @property
    def said(self):
        rows = [row for body in self.bodies("add") for row in body["messages"]]
        return [row["content"] for row in rows if row["role"] == "user"]


@pytest.fixture
async def everos():
    stand_in = StandIn()
    async with serving(web.post("/api/v2/memory/{operation}", stand_in.handle)) as stand_in.url:
        yield stand_in


@pytest.fixture
def system_options(everos):
    return {"everos_url": everos.url, "everos_key": "key"}


@pytest.fixture
def system(own_system):
    return own_system


async def test_the_first_turn_gathers_and_a_search_serves_the_next(user, everos, model):
    episode = {"episode": "They climbed Eagle Ridge.", "timestamp": "2030-01-02T00:00:00Z"}
    profile = {"profile_data": {"explicit_info": [{"description": "Has a cat"}, 7]}}
    everos.data["get"] = {"episodes": [], "profiles": [profile], "total_count": 40}
    everos.data["search"] = {"episodes": [episode, None, {"episode": 3}]}
    await user.say("I love hiking")
    first = model.known
    await user.say("What about this weekend?")

    assert "Has a cat" in first
    assert "Eagle Ridge" not in first
    assert "2030-01-02 They climbed Eagle Ridge." in model.newest
    assert (await user.state())["relationship"]["relationship_depth"] > 0.4
    assert user.name not in json.dumps(everos.calls)


async def test_its_model_is_given_something_to_call_them(system, user, everos):
    await user.say("hello")
    await system.skip(minutes=1)

    rows = [row for body in everos.bodies("add") for row in body["messages"]]
    assert [row["sender_name"] for row in rows] == ["User", "luna"]


@pytest.mark.parametrize("trouble", [503, 401, asyncio.Event()], ids=["down", "refused", "hung"])
async def test_an_outage_stops_no_turn_and_is_caught_up_in_order(system, user, everos, trouble):
    everos.trouble["*"] = trouble
    for text in ("one", "two", "three"):
        await user.say(text)
    everos.trouble.clear()
    if isinstance(trouble, asyncio.Event):
        trouble.set()
    await system.skip(minutes=11)
    await system.skip(minutes=11)

    stamps = [row["timestamp"] for body in everos.bodies("add") for row in body["messages"]]
    assert everos.said == ["one", "two", "three"]
    assert stamps == sorted(set(stamps))
    assert len(everos.bodies("flush")) == 1


@pytest.mark.parametrize("kept", [False, True])
async def test_only_what_a_failed_flush_lost_is_sent_again(system, user, everos, kept):
    everos.data["search"] = {"unprocessed_messages": [{"content": "one"}] if kept else []}
    await user.say("one")
    everos.trouble["flush"] = 500
    await system.skip(minutes=6)
    everos.trouble.clear()
    await system.skip(minutes=6)
    await system.skip(minutes=6)

    assert everos.said[:2] == (["one"] if kept else ["one", "one"])
    assert everos.bodies("flush")


@pytest.mark.parametrize("flushed", [False, True])
async def test_deleting_removes_its_copy_and_sends_the_rest_again(system, user, everos, flushed):
    await user.post("a secret", "m1")
    await user.say("harmless")
    await system.skip(minutes=6 if flushed else 0)
    [old] = {body["session_id"] for body in everos.bodies("add")}
    everos.calls.clear()

    assert (await user.call("DELETE", "messages/m1")).json() == {"everos": "erased"}
    await system.skip(minutes=1)

    assert any("user_id" in body for body in everos.bodies("delete")) == flushed
    assert everos.said == ["harmless"]
    assert everos.bodies("add")[0]["session_id"] != old


async def test_a_server_that_cannot_delete_is_never_said_to_have(system, user, everos):
    everos.trouble["delete"] = 404
    for id in ("m1", "m2"):
        await user.post("a secret", id)
    await system.skip(minutes=6)
    everos.trouble["add"] = 503
    for id in ("m1", "m2"):
        answer = await user.call("DELETE", f"messages/{id}")
        assert answer.json()["everos"] == "unreachable, not erased"


async def test_erasure_is_finished_when_everos_comes_back(system, user, everos):
    await user.say("hello")
    await system.skip(minutes=6)
    everos.trouble["delete"] = 503
    assert (await user.call("DELETE", "/v1/me")).json() == {"everos": "pending"}
    everos.trouble.clear()
    await system.skip(minutes=11)

    sender = everos.bodies("add")[0]["messages"][0]["sender_id"]
    assert sender in [body.get("user_id") for body in everos.bodies("delete")]


async def test_a_server_with_no_v2_is_named_with_the_fix_and_counts_as_down(everos, monkeypatch):
    up = Mock()
    monkeypatch.setattr(metrics, "EVEROS_UP", up)
    client = EverOS(f"{everos.url}/old/api/v1", "key")
    with pytest.raises(EverOSError, match=r"/old failed to get: .*1\.5\.1 or later"):
        await client.gather(Scope("luna", "nobody", ""))
    assert up.set.call_args == call(0)

    assert not await client.delete(Scope("luna", "nobody", ""))  # as on a healthy 1.5.1
    assert up.set.call_args == call(1)
    await client.aclose()


async def test_one_text_that_cannot_be_embedded_does_not_end_search_by_meaning(everos):
    client = EverOS(everos.url, "key")
    scope = Scope("luna", "somebody", "")
    everos.trouble["hybrid"] = 422
    await client.search(scope, "refused")
    everos.trouble.clear()
    await client.search(scope, "harmless")
    await client.aclose()

    assert [body["method"] for body in everos.bodies("search")] == ["keyword", "hybrid"]
