"""How a provider is reached: proxies, and addresses as people paste them."""

import pytest
from aiohttp import encode_basic_auth, web

from openher_models.chat.types import ModelError, complete
from openher_runtime.errors import SetupError
from tests.support.model_server import serving
from tests.support.provider_rules import KEY
from tests.support.requests import CHAT

REMOTE = {
    "OPENAI_BASE_URL": "http://model.invalid/v1",
    "DEFAULT_MODEL": "m",
}  # only a proxy sees it


@pytest.fixture
async def proxy(monkeypatch):
    async def bad_gateway(request):
        asked.append(request.host)
        raise web.HTTPBadGateway

    asked = []
    async with serving(web.route("*", "/{any:.*}", bad_gateway)) as url:
        for name in ("no_proxy", "NO_PROXY", "http_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTP_PROXY", url)
        yield asked


async def test_this_machine_is_called_directly_whatever_the_proxy(open_model, proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks://127.0.0.1:1")
    assert await complete(await open_model("compatible"), CHAT)
    assert proxy == []


async def test_a_proxys_fault_names_the_proxy(choose, proxy):
    with pytest.raises(ModelError, match="through the proxy in HTTP_PROXY"):
        await complete(await choose(**REMOTE), CHAT)
    assert set(proxy) == {"model.invalid"}


async def test_a_proxy_that_cannot_be_used_is_named_at_the_start(choose, proxy, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "socks5://127.0.0.1:1")
    with pytest.raises(SetupError, match="HTTP_PROXY names a proxy that is not HTTP"):
        await choose(**REMOTE)


async def test_azures_portal_address_keeps_its_query(choose):
    path = "/openai/deployments/mine/chat/completions"

    async def azure(request):
        assert (dict(request.query), request.headers["api-key"]) == ({"api-version": "v"}, KEY)
        return web.json_response({"choices": [{"message": {"content": "Hello"}}]})

    async with serving(web.post(path, azure)) as url:
        chat = await choose(OPENAI_BASE_URL=f"{url}{path}?api-version=v", OPENAI_API_KEY=KEY)
        assert await complete(chat, CHAT) == "Hello"


async def test_a_name_and_password_in_the_address_are_sent_as_basic_auth(choose):
    async def guarded(request):
        assert request.headers["Authorization"] == encode_basic_auth("me", "p@ss")
        return web.json_response({"choices": [{"message": {"content": "Hello"}}]})

    async with serving(web.post("/chat/completions", guarded)) as url:
        address = url.replace("//", "//me:p%40ss@")
        chat = await choose(OPENAI_BASE_URL=address, OPENAI_API_KEY="filler")
        assert await complete(chat, CHAT) == "Hello"


@pytest.mark.parametrize("status", [200, 404])
async def test_an_address_that_serves_web_pages_gets_a_hint(choose, status):
    async def page(_):
        return web.Response(status=status, text="<html>", content_type="text/html")

    async with serving(web.route("*", "/{any:.*}", page)) as url:
        with pytest.raises(ModelError, match=r"OPENAI_BASE_URL\. That usually ends in /v1"):
            await complete(await choose(OPENAI_BASE_URL=url), CHAT)
