"""Thinking is turned off by whatever switch a server heeds, and never reaches an answer."""

from dataclasses import replace

import pytest

from openher_models.chat.thinking import ThinkingFilter, without_thinking
from openher_models.chat.types import ModelError, complete, json_in
from tests.support.model_server import THOUGHT, Answer, fails, says
from tests.support.requests import CHAT, SCHEMA

DRAFT = "\nDraft: <text>You sound needy.</text> No, softer."
MARKED = [
    f"<think>{DRAFT}</think>",
    f"<|channel>thought{DRAFT}<channel|>",
    f"<|channel|>analysis<|message|>{DRAFT}<|end|><|start|>assistant<|channel|>final<|message|>",
    f"[THINK]{DRAFT}[/THINK]",
    f"◁think▷{DRAFT}◁/think▷",
    f"<seed:think>{DRAFT}</seed:think>",
    f"<|START_THINKING|>{DRAFT}<|END_THINKING|><|START_RESPONSE|>",
    "<|channel|>final<|message|>",
]
SWITCHES = {
    "llama.cpp": {"chat_template_kwargs": {"enable_thinking": False}},
    "LM Studio": {"reasoning_effort": "none"},
    "DeepSeek": {"thinking": {"type": "disabled"}},
    "OpenRouter": {"reasoning": {"effort": "none"}},
}


def thinks_unless(switch, *, tokens=1500, thought=THOUGHT):
    def answer(body):
        if switch and switch.items() <= body.items():
            return says("Hello")
        if body["max_tokens"] < tokens:
            return Answer([thought], ending="truncated")
        return Answer([thought, *(["</think>"] if isinstance(thought, str) else []), "Hello"])

    return answer


@pytest.mark.parametrize("thinking", MARKED)
def test_any_familys_marks_are_removed_wherever_the_stream_splits(thinking):
    words = "<text>Morning [t] <3 <</text> <"
    text = thinking + words
    for pieces in [text, *([text[:cut], text[cut:]] for cut in range(len(text)))]:
        stream = ThinkingFilter()
        assert "".join(map(stream.feed, pieces)) + stream.finish() == words


@pytest.mark.parametrize("end", ["</think>", "<channel|>", "[/THINK]"])
def test_thinking_whose_start_is_unmarked_is_no_part_of_the_answer(end):
    assert without_thinking(f"hmm{end}Hi") == "Hi"
    assert json_in(ThinkingFilter().feed(f'is it {{"risk":0}}? no{end}{{"risk":1}}')) == {"risk": 1}


def test_an_empty_block_is_no_thinking():
    stream = ThinkingFilter()
    assert (stream.feed("<|channel>thought\n<channel|>Hi"), stream.has_thought) == ("Hi", False)


@pytest.mark.parametrize("thought", [THOUGHT, "<think>hmm"])
@pytest.mark.parametrize("server", SWITCHES)
async def test_the_switch_that_works_is_found_and_no_answer_is_lost(
    model, open_model, server, thought
):
    model.usual = thinks_unless(SWITCHES[server], thought=thought)
    chat = await open_model("lenient")
    assert [await complete(chat, CHAT) for _ in range(5)] == ["Hello"] * 5
    assert all(SWITCHES[server].items() <= body.items() for body in model.requests[-2:])


async def test_a_model_that_cannot_stop_thinking_is_given_room(model, open_model):
    model.usual = thinks_unless(None, tokens=5000)
    chat = await open_model("lenient")
    assert [await complete(chat, CHAT) for _ in range(4)] == ["Hello"] * 4
    assert model.requests[-1]["reasoning_effort"] == "low"


async def test_endless_thinking_is_named_as_the_cause(model, open_model):
    model.usual = thinks_unless(None, tokens=10**6)
    with pytest.raises(ModelError, match="spent all its tokens on thinking"):
        await complete(await open_model("lenient"), CHAT)
    assert len(model.requests) == 5


async def test_a_guessed_switch_is_dropped_even_if_its_rejection_does_not_name_it(
    model, open_model
):
    def answer(body):
        is_known = not body.keys() & {"reasoning_effort", "thinking", "reasoning"}
        return Answer([THOUGHT, "Hello"]) if is_known else fails(400)

    model.usual = answer
    chat = await open_model("lenient")
    assert [await complete(chat, CHAT) for _ in range(3)] == ["Hello"] * 3


@pytest.mark.parametrize(
    "odd", ["<thinking>her feeling</thinking>Hello", "<think>a slip</think>Hello"]
)
async def test_a_switch_that_works_outlives_a_stray_mark(model, open_model, odd):
    model.replies.extend(map(says, ["Hello", odd, odd, "Hello"]))
    chat = await open_model("lenient")
    assert [await complete(chat, CHAT) for _ in range(4)] == ["Hello"] * 4
    assert all("chat_template_kwargs" in body for body in model.requests)


async def test_a_mark_that_is_quoted_in_json_is_text(model, open_model):
    model.replies.append(says('<think>hm</think>{"quote":"is <think> or </think> a tag?"}'))
    answer = await complete(await open_model("lenient"), replace(CHAT, schema=SCHEMA))
    assert json_in(answer) == {"quote": "is <think> or </think> a tag?"}


async def test_room_for_thinking_never_makes_a_prompt_too_long(model, open_model):
    too_long = fails(400, {"error": "This model's maximum context length is 8192 tokens"})
    model.usual = lambda body: too_long if body["max_tokens"] > 1500 else Answer([THOUGHT, "Hello"])
    chat = await open_model("lenient")
    assert [await complete(chat, CHAT) for _ in range(3)] == ["Hello"] * 3


async def test_thinking_in_a_list_of_parts_is_left_out(model, open_model):
    plan = {"type": "thinking", "thinking": [{"type": "text", "text": "a plan"}]}
    parts = [[plan], [{"type": "text", "text": "Hel"}]]
    model.replies.append(
        Answer([*({"choices": [{"delta": {"content": each}}]} for each in parts), "lo"])
    )
    assert await complete(await open_model("compatible"), CHAT) == "Hello"
