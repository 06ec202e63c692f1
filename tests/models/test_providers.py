"""Every provider, against a loopback server that enforces its documented rules."""

from dataclasses import replace
from unittest.mock import Mock

import pytest
from aiohttp import web

from openher_models.chat.providers import PROVIDERS
from openher_models.chat.types import ModelError, TextChunk, Truncated, complete
from openher_runtime import metrics
from openher_runtime.errors import SetupError
from tests.support.model_server import THOUGHT, Answer, fails, says, serving
from tests.support.requests import CHAT, SCHEMA
from tests.support.servers import free_port

WIRES = ["openai", "claude", "gemini", "ollama"]


@pytest.mark.parametrize(
    ("server", "name"),
    [
        *((server, None) for server in [*PROVIDERS, "compatible"]),
        ("claude", "claude-sonnet-5-5"),
        ("claude", "claude-sonnet-5"),
        ("claude", "claude-opus-5-5"),
        ("claude", "claude-haiku-4-5-20251001"),
        ("gemini", "gemini-3.7-flash"),
        ("minimax", "MiniMax-M2.7"),
        ("minimax", "MiniMax-M3.1-Flash"),
        ("moonshot", "kimi-k3"),
    ],
)
async def test_requests_follow_the_rules_and_thinking_stays_out(model, open_model, server, name):
    steps = ["早上", 0.05, "好,\u2028", "you!"]
    model.replies.extend([Answer(steps), Answer([THOUGHT, *steps])])
    chat = await open_model(server, name)

    pieces = [chunk.text async for chunk in chat.stream(CHAT) if isinstance(chunk, TextChunk)]
    assert (
        await complete(chat, replace(CHAT, schema=SCHEMA)) == "".join(pieces) == "早上好,\u2028you!"
    )
    assert len(pieces) > 1
    assert model.rejections == []


@pytest.mark.parametrize(
    ("server", "name"),
    [("strict", "some-model"), ("openai", "gpt-6-luna"), ("gemini", "gemini-3.7-flash-lite")],
)
async def test_a_rejected_parameter_is_given_up_once_and_for_all(model, open_model, server, name):
    chat, request = await open_model(server, name), replace(CHAT, schema=SCHEMA)
    assert await complete(chat, request)
    learning = len(model.rejections)
    assert await complete(chat, request)
    assert len(model.rejections) == learning > 0


async def test_a_concession_that_did_not_help_is_not_remembered(model, open_model):
    chat = await open_model("compatible")
    model.replies.append(fails(400, {"error": "'max_completion_tokens' is too large"}))
    with pytest.raises(ModelError):
        await complete(chat, CHAT)
    assert await complete(chat, CHAT)


async def test_thinking_is_no_silence_and_nothing_after_the_end_matters(model, open_model):
    thinking = [{"choices": [{"delta": {"reasoning_content": "hm"}}]}, 0.1] * 12
    end = {"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}
    model.replies.append(Answer([*thinking, end, 60]))
    assert await complete(await open_model("compatible", OPENHER_MODEL_TIMEOUT=1), CHAT) == "Hi"


@pytest.mark.parametrize("server", WIRES)
async def test_a_photo_goes_with_the_last_message(model, open_model, server):
    await complete(await open_model(server), replace(CHAT, photos=("UEhPVE8=",)))
    [body] = model.requests
    assert "UEhPVE8=" in repr((body.get("messages") or body["contents"])[-1])


async def test_thinking_tags_are_removed_wherever_the_stream_splits(model, open_model):
    chat, text = await open_model("compatible"), "<think>private</think>Morning! <3"
    for split in range(1, len(text)):
        model.replies.append(Answer([text[:split], text[split:]]))
        assert await complete(chat, CHAT) == "Morning! <3"


@pytest.mark.parametrize("server", WIRES)
@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (says("I was say", ending=None), "model_incomplete"),
        (says(" \n"), "model_incomplete"),
        (Answer(["I was", 0.2, ["not", "an", "event"]]), "model_unavailable"),
        (Answer(["I was", {"error": {"type": "overloaded_error"}}]), "model_unavailable"),
        (Answer(["I was", 60]), "model_timeout"),
    ],
)
async def test_a_broken_stream_fails_and_is_not_repeated(model, open_model, server, answer, code):
    model.replies.append(answer)
    timeout = 0.3 if code == "model_timeout" else 30
    with pytest.raises(ModelError) as caught:
        await complete(await open_model(server, OPENHER_MODEL_TIMEOUT=timeout), CHAT)
    assert (caught.value.code, len(model.requests)) == (code, 1)


@pytest.mark.parametrize("server", WIRES)
async def test_reaching_the_token_limit_is_reported(model, open_model, server):
    model.replies.append(says("I was", ending="truncated"))
    with pytest.raises(Truncated):
        await complete(await open_model(server), CHAT)


async def test_an_answer_that_gemini_offers_to_continue_is_truncated(model, open_model):
    model.replies.append(Answer(["I was", {"candidates": [{"finishReason": "CONTINUATION"}]}]))
    with pytest.raises(Truncated):
        await complete(await open_model("gemini"), CHAT)


CLAUDES_INPUT = {"input_tokens": 4, "cache_creation_input_tokens": 6, "cache_read_input_tokens": 60}
GEMINIS_INPUT = {"promptTokenCount": 70, "cachedContentTokenCount": 60}


@pytest.mark.parametrize(
    ("server", "events"),
    [
        ("openai", [{"usage": {"prompt_tokens_details": {"cached_tokens": 60}}}]),
        (
            "claude",
            [
                {"message": {"usage": CLAUDES_INPUT | {"output_tokens": 1}}},
                {"usage": dict.fromkeys(CLAUDES_INPUT) | {"output_tokens": 5}},
            ],
        ),
        (
            "gemini",
            [
                {
                    "usageMetadata": GEMINIS_INPUT
                    | {"candidatesTokenCount": 2, "thoughtsTokenCount": 3}
                }
            ],
        ),
    ],
)
async def test_tokens_are_counted_alike_for_all(model, open_model, monkeypatch, server, events):
    monkeypatch.setattr(metrics, "MODEL_TOKENS", counter := Mock())
    model.replies.append(Answer(["Hi", *events]))
    await complete(await open_model(server), replace(CHAT, purpose="notes"))

    calls, name = counter.add.call_args_list, PROVIDERS[server].default_model
    counted = {labels["kind"]: tokens for (tokens, labels), _ in calls}
    written = {"cache_write": 6} if server == "claude" else {}
    assert counted == {"input": 70, "output": 5, "cached": 60} | written
    assert {(labels["model"], labels["purpose"]) for (_, labels), _ in calls} == {(name, "notes")}


def error(**fields):
    return {"error": fields}


def minimax(code):
    return {"base_resp": {"status_code": code, "status_msg": "no"}}


@pytest.mark.parametrize(
    ("server", "answer", "code"),
    [
        *((server, Answer(ending="refused"), "refused") for server in WIRES[:3]),
        ("openai", Answer([{"choices": [{"delta": {"refusal": "No."}}]}]), "refused"),
        ("gemini", Answer([{"promptFeedback": {"blockReason": "SAFETY"}}]), "refused"),
        ("gemini", Answer([{"candidates": [{"finishReason": "ESCALATION"}]}]), "refused"),
        ("dashscope", fails(400, error(code="DataInspectionFailed")), "refused"),
        ("minimax", fails(500, error(message="input new_sensitive (1026)")), "refused"),
        ("minimax", fails(200, minimax(1027)), "refused"),
        ("moonshot", fails(400, error(type="content_filter")), "refused"),
        ("stepfun", fails(451, error(type="censorship_blocked")), "refused"),
        ("openai", fails(429, error(code="insufficient_quota")), "quota"),
        ("claude", fails(429), "quota"),
        ("gemini", fails(429, error(details=[{"quotaId": "RequestsPerDay"}])), "quota"),
        ("dashscope", fails(400, error(code="Arrearage")), "quota"),
        ("dashscope", fails(403, error(code="AllocationQuota.FreeTierOnly")), "quota"),
        ("minimax", fails(200, minimax(1008)), "quota"),
        ("minimax", fails(500, error(message="insufficient balance (1008)")), "quota"),
        ("minimax", fails(429, error(message="usage limit exceeded (2056)")), "quota"),
        ("moonshot", fails(429, error(type="exceeded_current_quota_error")), "quota"),
        ("stepfun", fails(402), "quota"),
        ("gemini", fails(400, error(details=[{"reason": "API_KEY_INVALID"}])), "auth"),
        ("minimax", fails(200, minimax(1004)), "auth"),
        ("minimax", fails(200, minimax(2049)), "auth"),
        ("gemini", fails(429, error(details=[{"retryDelay": "45.8s"}])), "busy"),
        ("ollama", fails(404), "not_found"),
        ("compatible", fails(403, error(metadata={"flagged_input": "…"})), "refused"),
        ("moonshot", fails(403, error(message="Insufficient account balance")), "quota"),
        ("openai", fails(400), "rejected"),
        ("openai", fails(400, error(code="context_length_exceeded")), "overflow"),
        ("dashscope", fails(400, error(message="Range of input length should be")), "overflow"),
        ("moonshot", fails(400, error(message="request exceeded model token limit")), "overflow"),
        ("openai", Answer(["I", {"choices": [{"finish_reason": "abort"}]}]), "incomplete"),
        ("gemini", Answer(["I", {"candidates": [{"finishReason": "OTHER"}]}]), "incomplete"),
    ],
)
async def test_a_final_error_is_named_and_not_retried(model, open_model, server, answer, code):
    model.replies.append(answer)
    with pytest.raises(ModelError) as caught:
        await complete(await open_model(server), CHAT)
    assert (caught.value.code, len(model.requests)) == (f"model_{code}", 1)


@pytest.mark.parametrize(
    ("server", "answer"),
    [
        ("claude", fails(429, retry_after="0")),
        ("claude", fails(529)),
        (
            "dashscope",
            fails(429, error(code="insufficient_quota", message="/error-code#token-limit")),
        ),
        ("minimax", fails(200, minimax(1002))),
        ("ollama", fails(503)),
        ("openai", Answer([error(type="server_error")])),
    ],
)
async def test_a_passing_error_is_retried(model, open_model, server, answer):
    model.replies.extend([answer, says("Hello")])
    assert await complete(await open_model(server), CHAT) == "Hello"


async def test_a_wrong_key_and_a_dead_server_name_their_setting(open_model):
    with pytest.raises(ModelError, match=r"MOONSHOT_API_KEY.*China"):
        await complete(await open_model("moonshot", MOONSHOT_API_KEY="wrong"), CHAT)
    dead = await open_model("claude", ANTHROPIC_BASE_URL=f"http://127.0.0.1:{free_port()}")
    with pytest.raises(ModelError, match="Claude is not answering"):
        await complete(dead, CHAT)


async def test_a_server_that_cannot_stream_is_understood(model, open_model):
    whole = {"choices": [{"message": {"content": "Hello"}, "finish_reason": "stop"}]}
    model.replies.append(Answer(body=whole))
    assert await complete(await open_model("compatible"), CHAT) == "Hello"


async def test_with_no_provider_named_a_key_beats_ollama_which_beats_local(
    model, choose, monkeypatch, tmp_path
):
    assert (await choose(MINIMAX_LLM_API_KEY="k")).label == "MiniMax-M3 from MiniMax"
    assert (await choose()).label == "stand-in from Ollama"
    model.models = ["nomic-embed-text", "big:cloud"]
    with pytest.raises(SetupError, match="no .safetensors"):  # noqa: RUF043
        await choose(DEFAULT_MODEL=str(tmp_path))


async def test_a_model_in_ollamas_cloud_is_not_picked_whatever_its_name(choose):
    async def tags(_):
        remote = {"name": "mine:latest", "remote_host": "https://ollama.example"}
        return web.json_response({"models": [remote, {"name": "small"}]})

    async with serving(web.get("/api/tags", tags)) as url:
        assert (await choose(OLLAMA_BASE_URL=url)).label == "small from Ollama"


async def test_a_retired_name_gets_its_successor(choose, notices):
    with pytest.raises(SetupError, match=r"was retired.*DEFAULT_MODEL=kimi-k2\.6"):
        await choose(MOONSHOT_API_KEY="k", DEFAULT_MODEL="moonshot-v1-auto")
    await choose(OPENAI_API_KEY="k", DEFAULT_MODEL="gpt-4o")
    assert notices == ["gpt-4o retires on 2027-01-14. Set DEFAULT_MODEL=gpt-5.4-mini."]


async def test_a_named_provider_with_no_key_is_refused_at_the_start(choose):
    with pytest.raises(SetupError, match="GEMINI_API_KEY is not set"):
        await choose(DEFAULT_PROVIDER="gemini")


@pytest.mark.parametrize(
    ("server", "last"),
    [
        ("compatible", b"data: [DONE]\n\n"),
        ("compatible", {"choices": [{"delta": {}, "finish_reason": "STOP"}]}),
        ("claude", {"type": "message_stop"}),
    ],
)
async def test_a_whole_answer_with_an_odd_ending_is_delivered(model, open_model, server, last):
    model.replies.append(Answer(["Hello", last], ending=None))
    assert await complete(await open_model(server), CHAT) == "Hello"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (error(code="unsupported_country_region_territory"), "does not serve the country"),
        (error(message="no"), "balance or region"),
    ],
)
async def test_a_403_is_not_simply_blamed_on_the_key(model, open_model, body, words):
    model.replies.append(fails(403, body))
    with pytest.raises(ModelError, match=words):
        await complete(await open_model("openai"), CHAT)


async def test_only_her_reply_is_retried_under_a_rate_limit(model, open_model):
    model.replies.append(fails(429))
    with pytest.raises(ModelError):
        await complete(await open_model("openai"), replace(CHAT, purpose="critic"))
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("server", "name", "mark", "marked"),
    [
        ("claude", None, "cache_control", ["Answer in JSON if asked.", "Notes.", "hello"]),
        (
            "openai",
            "gpt-6-luna",
            "prompt_cache_breakpoint",
            ["Answer in JSON if asked.", "Notes.", "hi"],
        ),
        ("openai", "gpt-5.4-mini", "prompt_cache_breakpoint", []),
    ],
)
async def test_all_but_the_newest_message_is_marked_for_the_cache(
    model, open_model, server, name, mark, marked
):
    await complete(await open_model(server, name), replace(CHAT, standing=("Notes.",)))
    [body] = model.requests
    contents = [body.get("system"), *(each["content"] for each in body["messages"])]
    blocks = [block for each in contents if isinstance(each, list) for block in each]
    assert [block["text"].strip() for block in blocks if mark in block] == marked
