import pytest

from openher_contracts.bus.commands import Regenerate
from openher_contracts.bus.events import TurnRecalled, TurnStored
from openher_contracts.bus.queries import CheckEdit, FindReply, ReadStatus
from openher_runtime.errors import Declined, Unavailable
from tests.support.memory import types_of


async def test_a_regenerated_reply_replaces_the_old_one_only_once_it_is_stored(memory):
    old = await memory.exchange("m1", reply="First try.")
    relationship = (await memory.ask(ReadStatus)).relationship

    pending = await memory.ask(Regenerate)
    assert (pending.id, pending.replaces) == ("m1", old.turn.id)
    assert (memory.turn.number, memory.turn.attempt) == (1, 2)
    assert "First try." not in memory.recalled.model_dump_json()
    assert await memory.texts() == ["hello", "First try."]

    memory.take_frames()
    await memory.reply("Second try.")
    assert types_of(memory.take_frames()) == ["deleted", "typing", "message", "state", "typing"]
    assert await memory.texts() == ["hello", "Second try."]
    assert (await memory.ask(ReadStatus)).relationship == relationship


async def test_after_a_regenerate_fails_the_old_reply_stands(memory):
    old = await memory.exchange("m1", reply="First try.")
    await memory.ask(Regenerate)
    await memory.fail()

    found = await memory.ask(FindReply, id="m1", replaces=old.turn.id)
    assert found.error.code == "model_unavailable"
    assert await memory.texts() == ["hello", "First try."]


async def test_only_her_newest_message_can_be_regenerated(memory):
    await memory.exchange("m1")
    await memory.receive("m2")
    with pytest.raises(Declined):
        await memory.ask(Regenerate)


async def test_a_new_reply_is_sent_before_the_turn_that_waited_behind_it(memory):
    await memory.exchange("m1")
    await memory.ask(Regenerate)
    await memory.speak()
    await memory.say("m2")
    await memory.reply()

    stored, recalled = memory.bus.events[-2:]
    assert (type(stored), type(recalled)) == (TurnStored, TurnRecalled)
    assert recalled.turn.reply_to == ("m2",)


async def test_a_new_reply_is_held_back_until_the_old_one_is_scrubbed(memory, monkeypatch):
    async def down(*_):
        raise Unavailable("the bus is down")

    await memory.exchange("m1", reply="First try.")
    await memory.ask(Regenerate)
    memory.take_frames()
    with monkeypatch.context() as patch:
        patch.setattr(memory.bus, "purge_events", down)
        with pytest.raises(Unavailable):
            await memory.reply("Second try.")
    assert memory.take_frames() == []
    assert (await memory.ask(FindReply, id="m1")).message is None

    await memory.bus.publish(memory.bus.events[-1])
    assert types_of(memory.take_frames()).count("message") == 1
    assert await memory.texts() == ["hello", "Second try."]


async def test_an_edit_replaces_the_message_and_its_reply(memory):
    await memory.exchange("m1", "I live in Porto", "Nice.")
    await memory.say("m2", "I live in Lisbon", replaces="m1")
    assert "Porto" not in memory.recalled.model_dump_json()
    assert await memory.texts() == ["I live in Porto", "Nice.", "I live in Lisbon"]

    await memory.reply("Lovely.")
    assert await memory.texts() == ["I live in Lisbon", "Lovely."]


async def test_an_edit_of_a_message_with_no_reply_replaces_it_at_once(memory):
    await memory.say("m1", "helo")
    await memory.say("m2", "hello", replaces="m1")
    assert await memory.texts() == ["hello"]
    assert memory.turn.reply_to == ("m2",)


async def test_an_edit_that_another_overtook_is_refused(memory):
    await memory.exchange("m1")
    await memory.exchange("m2", replaces="m1")
    await memory.receive("m3", replaces="m1")

    error = memory.take_frames()[-1]
    assert (error.code, error.id) == ("conflict", "m3")


async def test_only_their_last_message_can_be_edited(memory):
    await memory.exchange("m1")
    await memory.exchange("m2")

    assert (await memory.ask(CheckEdit, id="m2", new_id="m3")).id == "m3"
    with pytest.raises(Declined):
        await memory.ask(CheckEdit, id="m1", new_id="m3")
