"""What a device is sent when it comes back with a cursor."""

import asyncio

import pytest

from tests.support.model_server import Answer
from tests.support.system import until


@pytest.fixture
def encoder():
    """None, so that recall goes by keywords alone."""


@pytest.fixture
def system(own_system):
    return own_system


async def test_a_phone_that_slept_through_a_reply_gets_it_whole_once_and_in_order(
    system, user, model
):
    second, rest = asyncio.Event(), asyncio.Event()
    model.replies.append(Answer(["<text>One", second, " two", rest, " three</text>"]))
    async with user.connect() as talk:
        await talk.say("hello")
        await until(talk, "delta")
        second.set()
        await until(talk, "delta")
    rest.set()
    await system.skip(minutes=1)

    async with user.connect(after=0) as back:
        replayed = [(await back.receive()).text for _ in range(back.seq)]
    assert replayed == [each["text"] for each in await user.history()] == ["hello", "One two three"]


async def test_a_cursor_from_before_starting_over_is_told_to_reload(user):
    last = await user.say("hello")
    await user.call("DELETE")
    async with user.connect(after=last["seq"]) as back:
        assert (await back.receive()).code == "reload"


async def test_a_device_that_slept_through_a_removal_is_told_to_reload(user):
    first = await user.say("hello")
    async with user.connect() as asleep:
        cursor = {"after": asleep.seq, "revision": asleep.revision}
    await user.say("and another thing")
    async with user.connect(**cursor) as back:
        assert (await back.receive()).text == "and another thing"

    await user.call("DELETE", f"messages/{first['id']}")
    async with user.connect(**cursor) as back:
        assert (await back.receive()).code == "reload"
