"""When one model fails the next answers, and the first is rested."""

import asyncio
from functools import partial

import pytest
from pydantic import ValidationError

from openher_models.chat.capabilities import Capabilities
from openher_models.chat.chain import ModelChain
from openher_models.chat.precedence import GaveWay, Precedence
from openher_models.chat.types import ModelError, complete
from openher_models.settings import ModelSettings
from openher_runtime.errors import SetupError
from tests.support.chat_model import StandInModel
from tests.support.provider_rules import KEY
from tests.support.requests import CHAT
from tests.support.system import eventually

DOWN = ModelError("model_unavailable", "Down.")
ANSWER = partial(complete, request=CHAT)


def answering(*answers):
    model = StandInModel()
    for answer in answers:
        model.will_answer(answer)
    return model


async def test_a_failing_model_is_rested_for_ever_longer_and_taken_back_when_it_works(rests):
    first, second = answering(DOWN, DOWN, "first", "first"), answering(*["second"] * 4)
    chain, answers = ModelChain([first, second]), []
    for seconds in (0, 5, 6, 11, 10, 0):
        rests.skip(seconds=seconds)
        answers.append((await chain.ask(ANSWER), len(first.requests)))
    assert answers == [*zip(["second"] * 4 + ["first"] * 2, [1, 1, 2, 2, 3, 4], strict=True)]


async def test_after_a_rest_only_one_call_risks_the_wait(rests):
    hanging = asyncio.Event()
    first, second = answering(DOWN), answering("second", "second")
    first.will_answer(hanging, "first")
    chain = ModelChain([first, second])
    await chain.ask(ANSWER)
    rests.skip(seconds=11)
    trying = asyncio.create_task(chain.ask(ANSWER))
    await eventually(lambda: len(first.requests) == 2)
    assert await chain.ask(ANSWER) == "second"
    hanging.set()
    assert await trying == "first"


async def test_a_refusal_is_no_outage():
    first, second = answering(ModelError("model_refused", "No."), "first"), answering()
    chain = ModelChain([first, second])
    with pytest.raises(ModelError, match="No"):
        await chain.ask(ANSWER)
    assert (await chain.ask(ANSWER), second.requests) == ("first", [])


async def test_a_text_that_one_model_cannot_take_goes_to_the_next_and_rests_none():
    first = answering(ModelError("model_overflow", "Too long."), "first")
    chain = ModelChain([first, answering("second")])
    assert [await chain.ask(ANSWER) for _ in range(2)] == ["second", "first"]


async def test_with_all_down_the_first_fault_is_told_and_the_next_call_still_tries():
    chain = ModelChain([answering(DOWN, "back"), answering(ModelError("model_auth", "Key."))])
    with pytest.raises(ModelError, match="Down"):
        await chain.ask(ANSWER)
    assert chain.status.state == "resting"
    assert (await chain.ask(ANSWER), chain.status.state) == ("back", "ready")


async def test_the_status_names_the_same_fault_and_lasts_until_a_model_answers(rests):
    refused = ModelError("model_auth", "Key.")
    chain = ModelChain([answering(DOWN, DOWN, "back"), answering(refused, refused)])
    for _ in range(2):
        with pytest.raises(ModelError, match="Down"):
            await chain.ask(ANSWER)
        assert (chain.status.message, chain.status.retry_after > 0) == ("Down.", True)
        rests.skip(minutes=3)
        assert (chain.status.state, chain.status.retry_after) == ("resting", 0)
    rests.skip(minutes=10)
    assert chain.status.state == "ready"  # nobody knows any longer


@pytest.mark.parametrize(
    "names",
    [
        {"DEFAULT_PROVIDER": "ollama", "OPENHER_FALLBACK_MODELS": "openai"},
        {"DEFAULT_PROVIDER": "openai", "OPENHER_FALLBACK_MODELS": "ollama"},
    ],
)
async def test_an_ollama_that_is_away_at_the_start_is_used_once_it_is_back(
    open_models, model, notices, rests, names
):
    openai = {"OPENAI_BASE_URL": f"{model.url}/compatible/v1", "OPENAI_API_KEY": KEY}
    model.pages = {"/api/tags": {"models": []}}
    chain = (await open_models(**openai, **names)).reply
    [ollama] = [each for each in chain.models if "Ollama" in each.label]
    assert "Ollama is not running" in notices[0]
    assert await chain.ask(ANSWER)
    with pytest.raises(ModelError, match="Ollama is not running"):
        await ANSWER(ollama)

    model.pages = {"/api/tags": {"models": [{"name": "m:1b", "details": {"parameter_size": "1B"}}]}}
    assert await ANSWER(ollama)
    assert (ollama.label, ollama.can.small) == ("m:1b from Ollama", True)


async def test_a_fallbacks_complaint_never_hides_an_outage():
    rejected = ModelError("model_rejected", "Bad.")
    chain = ModelChain([answering(DOWN, DOWN), answering(rejected, rejected)])
    for _ in range(2):  # the second time, the first is asked last
        with pytest.raises(ModelError, match="Down"):
            await chain.ask(ANSWER)


async def test_a_rate_limit_is_waited_out_only_within_the_callers_patience():
    limited = ModelError("model_busy", "Busy.", retry_after=1)
    chain = ModelChain([answering(limited, limited, "at last")])
    with pytest.raises(ModelError, match="Busy"):
        await chain.ask(ANSWER)
    assert await chain.ask(ANSWER, patience=60) == "at last"


async def test_notes_give_way_to_a_reply_on_a_server_that_answers_one_at_a_time():
    model, precedence, replying = StandInModel(), Precedence(), asyncio.Event()
    model.can = Capabilities(one_at_a_time=True)
    for steps in ([asyncio.Event()], [replying, "reply"], ["notes"]):
        model.will_answer(*steps)
    notes = ModelChain([model], precedence=precedence, purpose="notes")

    noting = asyncio.create_task(notes.ask(ANSWER))
    await eventually(lambda: model.requests)
    reply = asyncio.create_task(ModelChain([model], precedence=precedence).ask(ANSWER))
    for attempt in (noting, notes.ask(ANSWER)):
        with pytest.raises(GaveWay):
            await attempt
    replying.set()
    assert (await reply, await notes.ask(ANSWER)) == ("reply", "notes")


async def test_each_purpose_has_its_own_model_first(open_models):
    models = await open_models(
        ANTHROPIC_API_KEY="k",
        ANTHROPIC_BASE_URL="http://127.0.0.1:1",
        OPENAI_API_KEY="k",
        OPENHER_FALLBACK_MODELS=" OpenAI , ollama:qwen3.5:9b,",
        OPENHER_CRITIC_MODEL="openai:gpt-6-luna",
        OPENHER_NOTES_MODEL="ollama:qwen3.5:9b",
    )
    hers = ["claude-haiku-5-5", "gpt-5.4-mini", "qwen3.5:9b"]
    names = [
        [each.name for each in chain.models]
        for chain in (models.reply, models.critic, models.notes)
    ]
    assert names == [hers, ["gpt-6-luna", *hers], [hers[2], *hers[:2]]]


@pytest.mark.parametrize(
    "value", ["gpt-5.4-mini", "opnai:x", "openai:a claude:b", "openai:a;claude"]
)
def test_a_model_that_is_not_written_as_provider_and_model_is_refused(value):
    with pytest.raises(ValidationError, match="provider:model"):
        ModelSettings(OPENHER_FALLBACK_MODELS=value)


async def test_a_fallback_that_could_never_answer_is_named_at_the_start(open_models):
    with pytest.raises(
        SetupError, match="OPENHER_FALLBACK_MODELS names gemini, but GEMINI_API_KEY"
    ):
        await open_models(OPENHER_FALLBACK_MODELS="gemini")
    with pytest.raises(SetupError, match=r"Use gpt-5\.4-mini in OPENHER_CRITIC_MODEL"):
        await open_models(OPENAI_API_KEY="k", OPENHER_CRITIC_MODEL="openai:gpt-5-mini-2025-08-07")
