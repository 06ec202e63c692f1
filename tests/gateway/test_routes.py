"""The whole gateway, through its ASGI application and the test broker."""

import httpx
import pytest

from openher_contracts.bus.commands import Safeguard
from openher_contracts.bus.events import TurnReceived
from openher_contracts.bus.queries import ReadProfile
from openher_gateway import service
from openher_runtime.errors import Unavailable
from openher_runtime.tokens import Tokens
from tests.support.media_server import picture

LUNA = "/v1/beings/luna"


@pytest.fixture
async def http(runtime, memory):
    app = await service.start(runtime, encoder=None, transcriber=None)
    token = Tokens.of(runtime.settings).issue("someone")
    async with httpx.AsyncClient(
        transport=httpx.ASGITransport(app),
        base_url="http://gateway.test",
        headers={"Authorization": f"Bearer {token}"},
    ) as client:
        yield client


async def test_a_message_is_published_and_answered_with_her_reply(http, memory, bus, being):
    reply = memory.add(being, "being", reply_to=["hi"])

    response = await http.post(f"{LUNA}/messages", json={"id": "hi", "text": "hello"})

    assert response.json()["id"] == reply.id
    assert [event.being for event in bus.published(TurnReceived)] == [being]


async def test_messages_come_oldest_first_in_either_direction(http, memory, being):
    for _ in range(60):
        memory.add(being)

    async def seqs(**params):
        response = await http.get(f"{LUNA}/messages", params=params)
        assert int(response.headers["content-length"]) == len(response.content)
        return [each["seq"] for each in response.json()["messages"]]

    assert await seqs() == list(range(1, 61))
    assert await seqs(before=10, limit=2) == [8, 9]
    assert await seqs(after=60) == []


async def test_a_photo_is_stored_as_a_jpeg_that_a_browser_will_not_run(http, memory, being):
    memory.add(being, "being", reply_to=["p"])
    await http.post(f"{LUNA}/media?id=p", content=picture(), headers={"Content-Type": "image/png"})

    headers = (await http.get(f"{LUNA}/media/p")).headers

    assert headers["content-type"] == "image/jpeg"
    assert headers["content-security-policy"] == "sandbox"


async def test_the_caption_of_a_refused_file_still_gets_its_helpline(http):
    params = {"id": "p", "text": "I want to kill myself"}
    response = await http.post(f"{LUNA}/media", params=params, content=b"text")
    assert response.status_code == 415
    assert "988" in response.json()["detail"]


@pytest.mark.parametrize(
    ("path", "headers", "status", "code"),
    [
        (LUNA, {"Authorization": ""}, 401, "unauthorized"),
        ("/v1/beings/nobody", {}, 404, "unknown_persona"),
        (f"{LUNA}/media/none", {}, 404, "not_found"),
        (f"{LUNA}/messages?limit=0", {}, 422, "invalid"),
    ],
)
async def test_a_failure_is_a_problem_document(http, path, headers, status, code):
    response = await http.get(path, headers=headers)
    assert (response.status_code, response.json()["code"]) == (status, code)
    assert response.headers["content-type"] == "application/problem+json"


@pytest.mark.parametrize(
    ("stopped", "status"),
    [("proactive", 200), ("memory", 503), ("critic", 503), ("genome", 503), ("actor", 503)],
)
async def test_readiness_needs_all_but_optional_services(http, bus, monkeypatch, stopped, status):
    async def ping(name):
        if name == stopped:
            raise Unavailable(f"the {name} service did not answer")

    monkeypatch.setattr(bus, "ping", ping)
    monkeypatch.setattr(type(bus), "connected", True)
    assert (await http.get("/readyz")).status_code == status


async def test_other_services_can_ask_for_a_profile_and_a_helpline(http, bus, being):
    await http.patch("/v1/me", json={"timezone": "Europe/London"})

    assert (await bus.request(ReadProfile(being=being))).timezone == "Europe/London"
    command = Safeguard(being=being, id="m1", cues={"risk"})

    assert "116 123" in (await bus.request(command)).notices[0].text
