"""No call to a model lasts for ever, and none is blamed for this process's own pause."""

import asyncio
import time

import pytest

from openher_models.chat.answers import checked
from openher_models.chat.types import ModelError, Truncated
from tests.support.model_server import Answer


async def collected(pieces, **limits):
    return "".join([chunk.text async for chunk in checked(pieces, {}, **limits)])


async def test_endless_signs_of_life_end_at_the_deadline_and_close_the_stream():
    closed = asyncio.Event()

    async def thinking():
        try:
            while True:
                await asyncio.sleep(0.01)
                yield ""
        finally:
            closed.set()

    with pytest.raises(ModelError, match=r"not finished after 0\.2 seconds") as caught:
        await collected(thinking(), timeout=30, deadline=0.2)
    assert (caught.value.code, closed.is_set()) == ("model_timeout", True)


async def test_an_endless_answer_is_cut():
    async def babbling():
        while True:
            yield "la " * 1000

    with pytest.raises(Truncated):
        await collected(babbling(), timeout=30)


async def test_a_pause_of_this_process_is_not_the_models_silence():
    loop = asyncio.get_running_loop()

    async def answering():
        yield "Hello"
        loop.call_soon(time.sleep, 0.6)
        for _ in range(10):  # what came meanwhile takes some rounds of the loop to read
            await asyncio.sleep(0)
        yield " there"

    assert await collected(answering(), timeout=0.3, deadline=0.5) == "Hello there"


async def test_doctor_gives_up_on_a_model_that_thinks_for_ever(openher, model):
    thought = {"choices": [{"delta": {"reasoning_content": "hm"}}]}
    model.replies.append(Answer([thought, 0.1] * 3000))
    openher.environment["OPENHER_TURN_TIMEOUT"] = "0.5"
    assert "had not finished after 0.5 seconds" in (await openher.run("doctor")).out
