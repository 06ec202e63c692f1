import asyncio

import pytest

from openher_contracts.frames import Error, Reload, Say
from openher_gateway.problems import Problem
from openher_gateway.replies import Replies

HELLO = Say(id="hi", text="hello")


@pytest.fixture
def replies(bus, admission, history):
    return Replies(bus, admission, history, turn_timeout=60, perception_timeout=3)


@pytest.fixture
async def waiting(replies, being):
    """A task that has sent `HELLO`, and waits for the reply."""
    queued = asyncio.Event()
    task = asyncio.create_task(replies.reply_to(being, HELLO, on_queued=queued.set))
    await queued.wait()
    yield task
    task.cancel()


async def test_a_stored_reply_is_returned_with_only_its_own_notices(replies, memory, being):
    memory.add(being, "notice", notice="ai")
    memory.add(being, "being")
    notice = memory.add(being, "notice", notice="break")
    memory.add(being, id="hi")
    stored = memory.add(being, "being", reply_to=["hi"])

    reply = await replies.reply_to(being, HELLO)

    assert (reply.id, reply.notices) == (stored.id, (notice,))


async def test_the_reply_is_picked_from_among_the_live_frames(waiting, memory, bus, being):
    to_another = memory.add(being, "being", reply_to=["another"])
    reply = to_another.but(seq=2, id="reply", reply_to=("hi",))
    await bus.send_frames(being, Error(code="busy", message="", id="another"), to_another, reply)

    assert (await waiting).id == "reply"


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        (Error(code="model_busy", message="No reply.", id="hi"), "model_busy"),
        (Reload(started_over=True), "conflict"),
    ],
)
async def test_a_failure_carries_the_critics_helpline(waiting, memory, bus, being, frame, code):
    helpline = memory.add(being, "notice", notice="crisis", text="Call 988.")
    await bus.send_frames(being, helpline, frame)

    with pytest.raises(Problem) as caught:
        await waiting
    assert caught.value.frame.code == code
    assert caught.value.frame.message.startswith("Call 988.")


async def test_the_wait_has_an_end(bus, admission, history, being):
    replies = Replies(bus, admission, history, turn_timeout=0, perception_timeout=0)
    with pytest.raises(Problem) as caught:
        await replies.reply_to(being, HELLO)
    assert (caught.value.frame.code, caught.value.frame.retryable) == ("turn_timeout", True)
