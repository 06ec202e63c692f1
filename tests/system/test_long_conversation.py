"""A prompt stays within bounds, however long the conversation is."""

import pytest

from tests.support.model_server import extracts, says
from tests.support.scenarios import CUT_OFF_JSON, import_yesterday


@pytest.fixture
def encoder():
    """None, so that recall goes by keywords alone."""


@pytest.fixture
def system(own_system):
    return own_system


def tokens_of(request):
    """On the high side: three letters a token, and a token and a half for a Chinese character."""
    text = "".join(message["content"] for message in request["messages"])
    room = request.get("max_tokens") or request["max_completion_tokens"]
    return room + sum(1 / 3 if each.isascii() else 1.5 for each in text)


async def test_after_5000_turns_and_a_failed_summary_all_fits_and_turn_3_is_recalled(
    system, user, model
):
    lines = ["The {}th bus was late again, so I walked", "第{}班车又晚点了，我只好走路回家"]
    texts = [lines[n // 2 % 2].format(n) for n in range(10_000)]
    texts[4] = "My tortoise is called Biscuit"
    model.lessons += [says(CUT_OFF_JSON), extracts(summary="The buses are often late.")]
    await import_yesterday(system, user, texts)
    await system.skip(minutes=1)
    await system.skip(hours=1)
    await user.say("What is my tortoise called?")

    recent = [message["content"] for message in model.prompts[-1]["messages"][-17:-1]]
    assert all(text in turn for text, turn in zip(texts[-16:], recent, strict=True))
    assert "Biscuit" in model.newest
    assert "The buses are often late." in model.notebook
    assert max(map(tokens_of, model.requests)) < 8000
