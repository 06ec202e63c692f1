from datetime import timedelta

import pytest

from benchmarks.cpu import count_calls
from openher_contracts.bus.events import (
    MediaRequested,
    NoticeRaised,
    OutreachRequested,
    TurnRecalled,
    TurnStored,
)
from openher_contracts.bus.queries import FindReply, ReadBackground, ReadStatus
from openher_contracts.notices import Notice
from openher_contracts.profile import Profile
from openher_runtime.errors import Unavailable
from tests.support.memory import types_of
from tests.support.system import eventually

CRISIS = Notice(kind="crisis", text="Please call someone.")


async def reach_out(memory):
    expires = memory.clock() + timedelta(minutes=5)
    return await memory.publish(
        OutreachRequested, after=1, unanswered=0, expires=expires, timezone=None
    )


async def test_a_message_gets_its_turn_once_perceived_and_then_its_reply(memory):
    await memory.receive("m1", "hello")
    assert types_of(memory.take_frames()) == ["message", "typing"]
    assert not memory.bus.published(TurnRecalled)

    await memory.perceive("m1")
    assert (memory.turn.cause, memory.turn.reply_to) == ("message", ("m1",))
    assert [each.text for each in memory.recalled.context.unanswered] == ["hello"]

    await memory.reply("Hi.")
    reply, state, typing = memory.take_frames()
    assert (reply.text, state.type, typing.active) == ("Hi.", "state", False)
    assert (await memory.ask(FindReply, id="m1")).message == reply
    assert [each.turn for each in memory.bus.published(TurnStored)] == [memory.turn]
    assert len(memory.bus.being_events) == 3


async def test_a_reading_may_come_before_its_message(memory):
    await memory.perceive("m1")
    await memory.receive("m1")
    assert memory.turn.reply_to == ("m1",)


async def test_a_burst_gets_one_reply(memory):
    await memory.say("m1", "one")
    overtaken = memory.turn
    await memory.say("m2", "two")

    assert not await memory.speak(overtaken)
    await memory.reply("Too late.", turn=overtaken)
    await memory.reply("Both.")
    assert memory.turn.reply_to == ("m1", "m2")
    assert await memory.texts() == ["one", "two", "Both."]


async def test_a_message_sent_while_she_speaks_gets_the_next_turn(memory):
    await memory.say("m1")
    assert await memory.speak()
    await memory.say("m2")
    assert memory.turn.reply_to == ("m1",)

    await memory.reply()
    assert memory.turn.reply_to == ("m2",)


async def received(memory):
    await memory.perceive("m2")
    memory.take_sent()
    return await memory.receive("m2", notices=[CRISIS])


async def perceived(memory):
    await memory.receive("m2")
    memory.take_sent()
    return await memory.perceive("m2", notices=[CRISIS])


async def replied(memory):
    await memory.say("m2")
    turn = memory.turn
    memory.take_sent()
    return await memory.reply(turn=turn, modality="voice")


async def failed(memory):
    await memory.say("m2")
    turn = memory.turn
    memory.take_sent()
    return await memory.fail(turn=turn)


async def noticed(memory):
    return await memory.publish(NoticeRaised, id="refused", notices=[CRISIS])


@pytest.mark.parametrize("system_options", [{"ai_notices": True}])
@pytest.mark.parametrize("step", [received, perceived, replied, failed, noticed, reach_out])
async def test_a_redelivery_sends_the_same_again_and_stores_nothing(memory, step):
    await memory.exchange("m1")
    memory.clock.skip(timedelta(hours=2))  # so that a reminder comes with the next message
    memory.take_sent()
    event = await step(memory)
    first = memory.take_sent()
    version = await memory.version()

    await memory.bus.publish(event)

    frames, _, events = first
    assert frames or events != [event]
    assert memory.take_sent() == first
    assert await memory.version() == version


async def test_a_reply_that_was_stored_but_not_sent_is_sent_on_redelivery(memory, monkeypatch):
    async def down(*_):
        raise Unavailable("the bus is down")

    await memory.say("m1")
    memory.take_frames()
    with monkeypatch.context() as patch:
        patch.setattr(memory.bus, "send_frames", down)
        with pytest.raises(Unavailable):
            await memory.reply("Hi.")

    await memory.bus.publish(memory.bus.events[-1])
    assert memory.take_frames()[0].text == "Hi."
    assert await memory.texts() == ["hello", "Hi."]


async def test_after_a_failure_a_retry_opens_a_turn_and_a_redelivery_does_not(memory):
    event = await memory.receive("m1")
    await memory.perceive("m1")
    await memory.fail()
    [error] = (await memory.ask(ReadStatus)).errors
    assert (error.id, error.retryable) == ("m1", True)
    assert error in memory.take_frames()

    await memory.bus.publish(event)
    assert memory.turn.attempt == 1

    await memory.receive("m1")
    assert (memory.turn.number, memory.turn.attempt) == (1, 2)
    await memory.reply()
    assert await memory.texts() == ["hello", "Hi."]


async def test_a_message_that_the_model_refused_is_in_no_later_prompt(memory):
    await memory.say("m1", "forbidden")
    await memory.fail("model_refused")
    await memory.say("m2")

    assert memory.turn.reply_to == ("m2",)
    assert "forbidden" not in memory.recalled.model_dump_json()


async def test_a_message_that_has_its_reply_gets_no_second(memory):
    await memory.exchange("m1")
    memory.take_frames()
    await memory.say("m1")

    assert len(memory.bus.published(TurnRecalled)) == 1
    assert memory.take_frames() == []
    assert (await memory.ask(ReadBackground, id="m1", is_edit=False)).perceived


async def test_the_id_of_her_reply_cannot_be_taken(memory):
    reply = await memory.exchange("m1")
    await memory.receive(reply.turn.id)
    assert memory.take_frames()[-1].code == "id_taken"


@pytest.mark.parametrize("system_options", [{"turn_timeout": 0.1}])
async def test_a_turn_that_nobody_finishes_times_out(memory):
    await memory.say("m1")
    [error] = await eventually(lambda: [f for f in memory.bus.frames if f.type == "error"])
    assert (error.code, error.id) == ("turn_timeout", "m1")
    assert not await memory.speak()


@pytest.mark.parametrize("system_options", [{"ai_notices": True}])
async def test_a_reminder_goes_before_a_message_and_its_own_notices_after(memory):
    await memory.say("m1", notices=[CRISIS])

    assert [each.notice for each in await memory.messages()] == ["ai", None, "crisis"]
    assert tuple(memory.take_frames()[:3]) == await memory.messages()
    assert memory.recalled.context.in_crisis


async def test_a_notice_is_stored_once_whoever_raises_it(memory):
    await memory.publish(NoticeRaised, id="m1", notices=[CRISIS])
    await memory.receive("m1", notices=[CRISIS])
    await memory.perceive("m1", notices=[CRISIS])

    assert [each.notice for each in await memory.messages()] == ["crisis", None]
    assert len({each.id for each in memory.bus.being_events}) == 1


async def test_a_photo_is_asked_for_once_its_message_is_stored(memory):
    await memory.say("m1")
    await memory.reply("Look.", modality="photo", photo_of="a lighthouse")
    [request] = memory.bus.published(MediaRequested)
    assert (request.modality, request.text) == ("photo", "a lighthouse")


@pytest.mark.parametrize(("wanted", "stored"), [(True, ["Missed you."]), (False, [])])
async def test_an_outreach_is_stored_only_if_it_is_still_wanted(memory, wanted, stored):
    await memory.exchange("m1")
    await reach_out(memory)
    assert memory.turn.cause == "outreach"

    memory.profile = Profile(outreach=wanted)
    await memory.reply("Missed you.")
    assert (await memory.texts())[2:] == stored
    assert not await memory.speak()


async def test_a_message_is_acknowledged_without_being_read_back(memory):
    calls = count_calls(memory.store)
    await memory.receive("m1")
    assert calls == {"get": 1, "row": 1, "schedule": 1, "commit": 1}


async def test_a_reply_is_sent_without_being_read_back(memory):
    await memory.say("m1")
    calls = count_calls(memory.store)
    await memory.reply()
    assert calls.keys() == {"get", "commit", "schedule"}
