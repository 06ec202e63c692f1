"""What a model can do is asked of its server, and decides what it is sent."""

from dataclasses import replace

import pytest
from aiohttp import web

from openher_models.chat.types import complete
from openher_runtime.errors import SetupError
from tests.support.model_server import serving
from tests.support.requests import CHAT, SCHEMA

YES, NO = {"supported": True}, {"supported": False}


def tags(**sizes):
    models = [
        {"name": f"{name}:latest", "details": {"parameter_size": size}}
        for name, size in sizes.items()
    ]
    return {"/api/tags": {"models": models}}


def ollama(size, *can, context=131072):
    show = {"capabilities": ["completion", *can], "model_info": {"x.context_length": context}}
    return tags(m=size) | {"/api/show": show}


def listed(**entry):
    return {"/v1/models": {"data": [{"id": "m", **entry}]}}


def llama_cpp(*, context, slots):
    props = {"default_generation_settings": {"n_ctx": context}, "total_slots": slots}
    return listed(meta={"n_params": 8e9}) | {"/props": props | {"modalities": {"vision": False}}}


LM_STUDIO = {
    "key": "m",
    "params_string": "9B",
    "capabilities": {"vision": True},
    "loaded_instances": [{"config": {"context_length": 16384, "parallel": 4}}],
}
OPENROUTER = listed(
    architecture={"input_modalities": ["text"]},
    supported_parameters=["reasoning", "response_format"],
    context_length=200_000,
)


@pytest.mark.parametrize(
    ("server", "pages", "expected"),
    [
        ("ollama", ollama("9.7B", "vision"), {"sees": True, "small": False, "one_at_a_time": True}),
        ("ollama", ollama("494.03M"), {"sees": False, "small": True}),
        ("ollama", ollama("8x7B", context=4096), {"weights": 56e9, "small": True}),
        ("compatible", ollama("3B", "thinking"), {"sees": False, "small": True, "thinks": True}),
        ("claude", ollama("3B"), {"sees": False, "small": True, "one_at_a_time": True}),
        ("compatible", llama_cpp(context=8192, slots=1), {"sees": False, "one_at_a_time": True}),
        ("compatible", llama_cpp(context=4096, slots=4), {"small": True, "one_at_a_time": False}),
        ("compatible", {"/api/v1/models": {"models": [LM_STUDIO]}}, {"weights": 9e9}),
        ("compatible", OPENROUTER, {"sees": False, "schemas": False, "context": 200_000}),
        ("compatible", listed(max_model_len=32768), {"context": 32768, "sees": True}),
        ("compatible", listed(max_model_len="lots") | {"/props": [1]}, {"small": False}),
    ],
)
async def test_each_kind_of_server_is_understood(model, open_model, server, pages, expected):
    model.pages = pages
    can = (await open_model(server, "m")).can
    assert {name: getattr(can, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("pages", "switch"),
    [
        (OPENROUTER, {"reasoning": {"effort": "none"}}),
        (listed(owned_by="deepseek"), {"thinking": {"type": "disabled"}}),
        (ollama("9B", "thinking"), {"reasoning_effort": "none"}),
        ({"/api/v1/models": {"models": [LM_STUDIO]}}, {"reasoning_effort": "none"}),
    ],
)
async def test_a_known_servers_switch_for_thinking_is_used_at_once(
    model, open_model, pages, switch
):
    model.pages = pages
    await complete(await open_model("lenient", "m"), CHAT)
    assert switch.items() <= model.requests[0].items()


async def test_claude_is_sent_only_what_it_says_that_it_takes(model, open_model):
    thinking = YES | {"types": {"disabled": YES, "between_tools": NO}}
    can = {"image_input": YES, "structured_outputs": NO, "thinking": thinking}
    model.pages = {"/models/claude-sonnet-5-9": {"capabilities": can}}
    await complete(await open_model("claude", "claude-sonnet-5-9"), replace(CHAT, schema=SCHEMA))
    assert (model.rejections, "output_config" in model.requests[0]) == ([], False)


@pytest.mark.parametrize(("loaded", "asked"), [(None, 16384), (4096, 16384), (32768, 32768)])
async def test_ollama_keeps_its_model_loaded_and_shares_another_apps_context(
    model, open_model, loaded, asked
):
    running = [{"name": "m:latest", "context_length": loaded}] if loaded else []
    model.pages = ollama("9B") | {"/api/ps": {"models": running}}
    await complete(await open_model("ollama", "m"), CHAT)
    [body] = model.requests
    assert (body["options"]["num_ctx"], body["keep_alive"]) == (asked, "2h")


async def test_a_small_model_is_named_at_the_start_and_can_be_overruled(
    model, open_models, notices
):
    model.pages = ollama("1B")
    small, overruled = await open_models(), await open_models(OPENHER_PROMPT="full")
    assert (small.is_small(), bool(small.critic), bool(small.notes)) == (True, False, False)
    assert (overruled.is_small(), bool(overruled.critic)) == (False, True)
    assert ["OPENHER_PROMPT=full" in each for each in notices] == [True]


async def test_a_server_that_was_still_loading_is_asked_again(model, open_models):
    is_loading = True

    async def props(_):
        if is_loading:
            raise web.HTTPServiceUnavailable
        return web.json_response(llama_cpp(context=2048, slots=1)["/props"])

    async with serving(web.get("/{any:.*}", props)) as url:
        models = await open_models(OPENAI_BASE_URL=f"{url}/v1", DEFAULT_MODEL="m")
        assert models.notes
        is_loading = False
        await models.first.ask_server()
    assert (models.is_small(), bool(models.notes), bool(models.critic)) == (True, False, True)


async def test_a_fallback_gets_no_talk_just_because_her_first_model_is_small(model, open_models):
    model.pages = ollama("1B")
    models = await open_models(
        DEFAULT_PROVIDER="ollama", OPENHER_FALLBACK_MODELS="openai", OPENAI_API_KEY="k"
    )
    assert (models.critic.models, models.notes.models) == ([], [])


async def test_of_ollamas_models_the_newest_that_is_not_small_is_picked(model, choose):
    model.pages = tags(toy="135M", good="9B", older="27B")
    assert (await choose()).name == "good:latest"


async def test_no_model_is_picked_unasked_among_many_with_prices(model, open_model):
    model.pages = {"/v1/models": {"data": [{"id": name, "pricing": {}} for name in "ab"]}}
    with pytest.raises(SetupError, match="Name one in DEFAULT_MODEL"):
        await open_model("compatible")
