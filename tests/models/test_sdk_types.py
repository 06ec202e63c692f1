"""What we send, and what our stand-in answers, against the types in the makers' own SDKs."""

from dataclasses import replace

import anthropic
import ollama
import openai
import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types as gemini
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from pydantic import TypeAdapter, ValidationError

from openher_models.chat.types import complete
from tests.support.requests import CHAT, SCHEMA
from tests.support.wire_events import wire_of

FULL = replace(CHAT, standing=("Notes.", "News."), photos=("UEhPVE8=",))


def kept_by(kind, body):
    """As much of `body` as its type has a place for. Lists are checked only as they are read."""

    def read(value):
        if isinstance(value, dict):
            return {name: read(each) for name, each in value.items()}
        is_list = hasattr(value, "__iter__") and not isinstance(value, str)
        return [read(each) for each in value] if is_list else value

    adapter = TypeAdapter(kind)
    return read(adapter.validate_python(body))


def check_gemini(body):
    """Its SDK's types refuse unknown fields."""
    gemini.GenerationConfig.model_validate(body.pop("generationConfig"))
    for content in [body.pop("systemInstruction"), *body.pop("contents")]:
        gemini.Content.model_validate(content)
    assert body == {}


def check_ollama(body):
    request = body | {"messages": [with_images(each) for each in body["messages"]]}
    assert ollama._types.ChatRequest.model_validate(request).model_dump(exclude_none=True) == body


def with_images(message):
    if "images" not in message:
        return message
    return message | {"images": [ollama.Image(value=each) for each in message["images"]]}


def check_openai(body):
    assert kept_by(CompletionCreateParamsStreaming, body) == body


def check_claude(body):
    assert kept_by(MessageCreateParamsStreaming, body) == body


@pytest.mark.parametrize("request_", [FULL, replace(CHAT, schema=SCHEMA)], ids=["hers", "json"])
@pytest.mark.parametrize(
    ("server", "name", "check"),
    [
        ("openai", "gpt-5.4-mini", check_openai),
        ("openai", "gpt-6-luna", check_openai),
        ("claude", "claude-haiku-5-5", check_claude),
        ("claude", "claude-sonnet-5-5", check_claude),
        ("claude", "claude-opus-5-5", check_claude),
        ("gemini", "gemini-3.5-flash-lite", check_gemini),
        ("ollama", "stand-in", check_ollama),
    ],
)
async def test_a_request_fits_its_makers_types(model, open_model, server, name, check, request_):
    await complete(await open_model(server, name), request_)
    [body] = model.requests
    check(body)


@pytest.mark.parametrize(
    "wrong", [{"max_token": 5}, {"messages": [{"role": "her", "content": ""}]}]
)
@pytest.mark.parametrize("check", [check_openai, check_claude])
def test_those_types_notice_a_wrong_request(check, wrong):
    sound = {"model": "m", "stream": True, "max_tokens": 5, "messages": []}
    check(sound)
    with pytest.raises((AssertionError, ValidationError)):
        check(sound | wrong)


@pytest.mark.parametrize(
    ("provider", "kind"),
    [
        ("openai", openai.types.chat.ChatCompletionChunk),
        ("claude", anthropic.types.RawMessageStreamEvent),
        ("gemini", gemini.GenerateContentResponse),
        ("ollama", ollama.ChatResponse),
    ],
)
def test_the_stand_ins_events_fit_their_makers_types(provider, kind):
    wire = wire_of(provider)
    endings = [event for each in ("done", "truncated", "refused") for event in wire.end(each)]
    for event in [*wire.start(), *wire.thought(), *wire.text("Hello"), *endings]:
        if event not in ("[DONE]", {"type": "ping"}):  # which the SDKs drop unread
            assert TypeAdapter(kind).validate_python(event)


async def test_the_version_that_we_ask_claude_for_is_its_sdks(open_model):
    theirs = anthropic.Anthropic(api_key="k").default_headers["anthropic-version"]
    assert (await open_model("claude"))._client.headers["anthropic-version"] == theirs
