import asyncio
import json
import time
from dataclasses import replace
from datetime import timedelta

import jwt
import pytest
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec
from websockets import ConnectionClosed
from websockets.asyncio.client import connect

from openher_client import Refused
from openher_contracts.frames import Delta
from openher_gateway.users.identity import Identities, IdentityProvider
from openher_gateway.ws import writer
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings, load
from openher_runtime.tokens import Tokens
from tests.support.media_server import picture
from tests.support.model_server import Answer, serving
from tests.support.system import eventually, running_system, until

KEY = ec.generate_private_key(ec.SECP256R1())
STRANGERS_KEY = ec.generate_private_key(ec.SECP256R1())
CLAIMS = {"iss": "https://id.example", "aud": "openher", "sub": "me"}


def theirs(key=KEY, algorithm="ES256", kid="1", **claims):
    return jwt.encode(CLAIMS | {"exp": time.time() + 99} | claims, key, algorithm, {"kid": kid})


async def test_the_operators_identity_provider_signs_users_in(tmp_path, model):
    fetches = []

    async def keys(request):
        fetches.append(request)
        key = jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "1"}
        return web.json_response({"keys": [key]}, status=200 if fetches[1:] else 500)

    async with serving(web.get("/keys", keys)) as url:
        provider = {
            "jwks_url": f"{url}/keys",
            "jwt_issuer": CLAIMS["iss"],
            "jwt_audience": "openher",
        }
        async with running_system(tmp_path, model, None, **provider) as system:
            owner = system.user("me")
            guest = replace(owner, token=theirs())
            assert (await guest.post("hello")).status_code == 503
            await guest.say("hello")
            assert (len(await system.user("idp:me").history()), await owner.history()) == (2, [])

            for wrong in [
                theirs(aud="another app"),
                theirs(iss="https://elsewhere.example"),
                theirs(exp=1),
                theirs(STRANGERS_KEY),
                theirs(kid="2"),
                theirs(None, "none"),
                theirs("a guess at the secret" * 2, "HS256"),
            ]:
                assert (await replace(owner, token=wrong).call("GET")).status_code == 401
    assert len(fetches) == 2


async def test_users_stay_signed_in_while_their_identity_provider_is_down():
    public = jwt.algorithms.ECAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "1"}

    async def keys(_):
        return web.json_response({"keys": [public]})

    async with serving(web.get("/keys", keys)) as url:
        provider = IdentityProvider(
            f"{url}/keys", issuer=CLAIMS["iss"], audience="openher", cache_seconds=0.001
        )
        identities = Identities(Tokens("s" * 16), provider)
        token = theirs()
        holder = await identities.sign_in(token)
    await asyncio.sleep(0.01)
    assert await identities.sign_in(token) == holder


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"jwks_url": "https://id.example/keys"}, "go together"),
        ({"jwks_url": "http://id.example", "jwt_issuer": "a", "jwt_audience": "b"}, "https"),
        ({"allowed_origins": "*"}, "an origin looks like"),
    ],
)
def test_unsafe_settings_are_refused(settings, cause):
    with pytest.raises(SetupError, match=cause):
        load(Settings, **settings)


async def test_a_socket_ends_when_its_token_does(system, user):
    user.token = Tokens.of(system.runtime.settings).issue(user.name, timedelta(seconds=2.5))
    async with user.connect() as chat:
        assert "expired" in (await until(chat, "error"))[-1].message
        with pytest.raises(ConnectionClosed, match="1008"):
            await chat.receive()


@pytest.mark.parametrize("system_options", [{"allowed_origins": "https://App.example/, app://x"}])
async def test_only_our_own_page_and_the_listed_origins_are_let_in(own_system):
    user = own_system.user()

    async def allowed(origin):
        asked = {"Origin": origin, "Access-Control-Request-Method": "DELETE"}
        preflight = await user.call("OPTIONS", headers=asked)
        address = f"ws{user.url.removeprefix('http')}/v1/beings/luna/ws"
        async with connect(address, origin=origin, proxy=None) as socket:
            await socket.send(json.dumps({"type": "hello", "token": user.token}))
            ready = json.loads(await socket.recv())["type"] == "ready"
        return "access-control-allow-origin" in preflight.headers, ready

    assert await allowed("https://app.example") == (True, True)
    assert await allowed("https://other.example") == (False, False)
    assert await allowed(user.url) == (False, True)


async def test_no_route_gives_one_user_any_reach_into_anothers_data(system, user):
    upload = {"content": picture(), "headers": {"Content-Type": "image/png"}}
    reply = (
        await user.call("POST", "media", params={"id": "m1", "text": "my quokka"}, **upload)
    ).json()
    [memory, *_] = await user.memories("quokka")
    before = await user.history()
    intruder = system.user()
    paths = (await user.call("GET", "/openapi.json")).json()["paths"]
    tried = 0

    for path, method in [(each, verb) for each in paths for verb in paths[each]]:
        for id in ["m1", reply["id"], memory["id"]] if "{id}" in path else [""]:
            address = path.format(persona="luna", id=id)
            body = {"text": "changed"}
            response = await intruder.call(method, address, params={"q": "quokka"}, json=body)
            assert "quokka" not in response.text
            assert response.status_code in (404, 409) or not id, (method, path)
            nobody = await intruder.call(method, address, headers={"Authorization": ""}, json=body)
            assert nobody.status_code == 401 or not path.startswith("/v1")
            tried += 1

    assert tried > 30
    assert await user.history() == before
    assert (await user.call("GET", "media/m1")).is_success


@pytest.mark.parametrize(
    "system_options", [{"model_concurrency": 1, "max_backlog": 1, "max_sockets": 1}]
)
async def test_overload_is_refused_as_busy_and_what_was_accepted_is_answered(own_system, model):
    go = asyncio.Event()
    model.replies.append(Answer([go, "<text>At last</text>"]))
    waiting = [asyncio.create_task(own_system.user().post("hello")) for _ in range(3)]
    await eventually(lambda: own_system.runtime.bus.is_behind(1))
    refused = await own_system.user().post("I want to kill myself")
    go.set()

    assert (refused.status_code, refused.json()["code"]) == (503, "busy")
    assert "988" in refused.json()["detail"]
    assert all(each.is_success for each in await asyncio.gather(*waiting))
    async with own_system.user().connect():
        with pytest.raises(Refused, match="full"):
            await own_system.user().connect().__aenter__()


async def test_a_client_that_stops_reading_is_dropped_and_can_resume(system, user, monkeypatch):
    monkeypatch.setattr(writer, "_SEND_SECONDS", 0.3)
    bus = system.runtime.bus
    async with user.connect() as chat:
        chat.socket.transport.pause_reading()
        listening = len(bus._listeners)

        async def dropped():
            await bus.send_frames(user.being, Delta(text="x" * 500_000, draft="flood"))
            return len(bus._listeners) < listening

        await eventually(dropped)
        reply = await user.say("hello")
        chat.socket.transport.abort()
    async with user.connect(after=0) as chat:
        assert (await until(chat, "message", role="being"))[-1].id == reply["id"]


@pytest.mark.parametrize("system_options", [{"stream_gigabytes": 0.001}])
async def test_a_stream_that_fills_behind_a_slow_turn_says_busy_and_recovers(own_system, model):
    slow = own_system.user()
    other = own_system.user()
    finish = asyncio.Event()
    model.replies.append(Answer(["<text>One", finish, " two</text>"]))
    async with slow.connect() as chat:
        id = await chat.say("hello")
        await until(chat, "delta")
        while (response := await other.post("word " * 400)).is_success:  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        finish.set()
        assert (response.json()["code"], (await chat.reply_to(id)).text) == ("busy", "One two")

    async def answered():
        return (await other.post("hello")).is_success

    await eventually(answered)
