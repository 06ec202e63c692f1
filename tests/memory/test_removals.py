from datetime import timedelta

import pytest

from openher_contracts.base import Epoch
from openher_contracts.bus.commands import CorrectMemory, DeleteMessage, ForgetMemory, StartOver
from openher_contracts.bus.queries import ReadStatus, SearchMemories
from openher_contracts.frames import Deleted, Reload
from openher_runtime.errors import Declined, Unavailable
from tests.support.memory import BEING
from tests.support.system import eventually

SECRET = "I hid the gold in Zanzibar"
BEFORE = Epoch(series="s", number=0)
AFTER = Epoch(series="s", number=1)


async def test_a_deleted_message_leaves_the_history_the_bus_and_the_other_services(memory):
    await memory.exchange("m1", SECRET)
    await memory.ask(DeleteMessage, id="m1")

    assert await memory.texts() == ["Hi."]
    assert Deleted(ids=["m1"]) in memory.take_frames()
    assert SECRET not in repr(memory.bus.events)
    assert {command.seqs for command in memory.forgets} == {(1, 2)}


async def test_a_late_delivery_does_not_bring_a_deleted_message_back(memory):
    event = await memory.receive("m1", SECRET)
    await memory.ask(DeleteMessage, id="m1")
    memory.take_frames()
    await memory.bus.publish(event)

    assert await memory.texts() == []
    assert memory.take_frames() == []


async def test_a_turn_that_saw_a_deleted_message_is_taken_again_without_it(memory):
    await memory.exchange("m1", SECRET)
    await memory.say("m2")
    void = memory.turn
    await memory.ask(DeleteMessage, id="m1")

    assert not await memory.speak(void)
    assert memory.turn.reply_to == ("m2",)
    assert SECRET not in memory.recalled.model_dump_json()


async def test_a_scrub_that_was_cut_off_is_finished_from_the_schedule(memory, monkeypatch):
    async def down(*_):
        raise Unavailable("the bus is down")

    await memory.exchange("m1", SECRET)
    with monkeypatch.context() as patch:
        patch.setattr(memory.bus, "purge_events", down)
        with pytest.raises(Unavailable):
            await memory.ask(DeleteMessage, id="m1")

    memory.clock.skip(timedelta(minutes=1))
    await eventually(lambda: Deleted(ids=["m1"]) in memory.bus.frames)
    assert SECRET not in repr(memory.bus.events)


@pytest.mark.parametrize("command", [DeleteMessage, ForgetMemory])
async def test_removing_what_is_not_there_is_declined_and_leaves_no_trace(memory, command):
    with pytest.raises(Declined):
        await memory.ask(command, id="nothing")
    assert await memory.schedules() == set()


async def test_a_forgotten_message_stays_in_the_history_but_in_no_prompt(memory):
    await memory.exchange("m1", SECRET)
    await memory.ask(ForgetMemory, id="message-1")
    await memory.say("m2", "Where is the gold?")

    assert (await memory.messages())[0].hidden
    assert "Zanzibar" not in memory.recalled.model_dump_json()


async def test_a_correction_is_a_fact_that_can_be_corrected_in_turn(memory):
    await memory.exchange("m1", SECRET)
    first = await memory.ask(CorrectMemory, id="message-1", text="The gold is in Oslo")
    second = await memory.ask(CorrectMemory, id=first.id, text="The gold is in Bergen")

    known = (await memory.ask(SearchMemories, text="", limit=10)).memories
    assert [(each.id, each.text) for each in known] == [(first.id, second.text)]


async def test_starting_over_leaves_nothing_and_voids_what_was_under_way(memory):
    await memory.exchange("m1", SECRET, epoch=BEFORE)
    await memory.say("m2", epoch=BEFORE)
    void = memory.turn
    await memory.ask(StartOver, epoch=AFTER)
    assert Reload(started_over=True) in memory.take_frames()
    assert await memory.schedules() == {"forgetting"}

    await memory.reply(turn=void)
    await memory.receive("m3", epoch=BEFORE)
    [error] = memory.take_frames()
    assert (error.code, error.id) == ("conflict", "m3")
    assert await memory.texts() == []

    await memory.say("m4", epoch=AFTER)
    assert (memory.turn.generation, memory.turn.number) == (1, 1)


async def test_a_damaged_conversation_can_be_started_over(memory):
    await memory.exchange("m1")
    await memory.store.commit(f"conversation:{BEING.key}", await memory.version(), b"{")
    await memory.ask(StartOver, epoch=AFTER)

    status = await memory.ask(ReadStatus)
    assert status.seq == 0
    assert status.generation > 1
