"""Three of our four wires, against a server that we did not write."""

import json

import pytest

from openher_models.chat.choice import open_chat_models
from openher_models.chat.types import ModelError, complete, json_request
from openher_models.settings import ModelSettings
from tests.support.media_server import picture
from tests.support.ollama import MODEL, ollama_server
from tests.support.requests import CHAT
from tests.support.system import START, running_system, until

WIRES = {"ollama": "OLLAMA", "openai": "OPENAI", "claude": "ANTHROPIC"}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with ollama_server(tmp_path_factory.mktemp("ollama")) as url:
        yield url


def settings(url, wire, name=MODEL):
    return {"DEFAULT_PROVIDER": wire, "DEFAULT_MODEL": name, f"{WIRES[wire]}_BASE_URL": f"{url}/v1"}


def opened(url, wire, name=MODEL):
    chosen = ModelSettings(**settings(url, wire, name))
    return open_chat_models(chosen, ["reply"], None, START.date(), print)


@pytest.mark.parametrize("wire", WIRES)
async def test_a_talk_goes_on_past_a_photo_that_the_model_cannot_see(tmp_path, model, url, wire):
    async with running_system(tmp_path, model, None, models=settings(url, wire)) as system:
        user = system.user()
        abilities = (await user.call("GET", "/v1/abilities")).json()
        async with user.connect() as talk:
            await talk.say("Hi! How was your day?")
            frames = await until(talk, "message", seconds=120, role="being")
        photo = await user.call(
            "POST", "media?id=photo", content=picture(), headers={"Content-Type": "image/png"}
        )
        await user.say("Never mind. What do you like to eat?")
        history = await user.history()

    assert (abilities["small"], photo.status_code) == (True, 200)
    assert any(frame.type == "delta" for frame in frames)
    assert [each["role"] for each in history] == ["user", "being"] * 3
    assert all(each["text"].strip() for each in history[1::2])
    assert model.requests == []


@pytest.mark.parametrize("wire", WIRES)
async def test_it_says_what_its_model_can_do_and_which_it_lacks(url, wire):
    async with opened(url, wire) as models, opened(url, wire, "missing") as missing:
        can = models.first.can
        assert (can.sees, can.thinks, can.one_at_a_time) == (False, False, True)
        assert can.weights == pytest.approx(135e6, rel=0.01)
        with pytest.raises(ModelError, match="has no model missing"):
            await complete(missing.first, CHAT)


@pytest.mark.parametrize("wire", ["ollama", "openai"])  # it ignores a schema on Anthropic's
async def test_it_takes_our_schema(url, wire):
    schema = {
        "type": "object",
        "properties": {"mood": {"type": "string", "enum": ["glad", "sad"]}},
        "required": ["mood"],
        "additionalProperties": False,
    }
    request = json_request("critic", "Name the mood, in JSON.", "Hooray!", schema, max_tokens=100)
    async with opened(url, wire) as models:
        assert json.loads(await complete(models.first, request))["mood"] in ("glad", "sad")
