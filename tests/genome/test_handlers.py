from datetime import timedelta

import pytest

from openher_contracts.base import Being
from openher_contracts.bus.commands import Forget
from openher_contracts.bus.events import DriveTick, Turn, TurnFelt, TurnRecalled
from openher_contracts.bus.queries import Export, ReadState
from openher_contracts.vocabulary import Reading, Relationship
from openher_genome import service
from openher_runtime.errors import UnreadableState
from tests.support.system import START, eventually, in_own_task

BEING = Being(user="someone", persona="luna")


@pytest.fixture
async def bus(runtime, quick_schedules):
    async with in_own_task(service.serve(runtime)):
        yield runtime.bus


def recalled(number, attempt=None):
    turn = Turn(number=number, attempt=attempt or number, opened_at=START, reply_to=["m"])
    return TurnRecalled(
        being=BEING, at=START, turn=turn, reading=Reading(), relationship={}, context={}
    )


async def stored(bus):
    return (await bus.request(Export(being=BEING), to="genome")).parts["genome"]


async def test_a_turn_that_is_delivered_twice_is_felt_the_same_and_learned_once(bus):
    await bus.publish(recalled(1))
    before = await stored(bus)
    await bus.publish(recalled(1))

    first, second = bus.published(TurnFelt)
    assert first == second
    assert await stored(bus) == before


async def test_a_try_that_a_later_one_overtook_is_not_passed_on(bus):
    await bus.publish(recalled(1, attempt=2))
    await bus.publish(recalled(1, attempt=1))
    assert [felt.turn.attempt for felt in bus.published(TurnFelt)] == [2]


async def test_left_alone_she_comes_to_miss_them(runtime, bus):
    await bus.publish(recalled(1))
    runtime.clock.skip(timedelta(days=10))
    [tick] = await eventually(lambda: bus.published(DriveTick))
    assert (tick.being, tick.attempt) == (BEING, 1)


async def test_starting_over_leaves_neither_her_genome_nor_her_hunger(runtime, bus):
    await bus.publish(recalled(1))
    order = Forget(being=BEING, generation=1, from_seq=0, through_seq=0, attempt=1)
    await bus.request(order, to="genome")

    assert await stored(bus) is None
    assert [due async for due in runtime.store.due_times()] == []


async def test_a_damaged_genome_is_an_error_and_no_fresh_start(runtime, bus):
    await runtime.store.commit(f"genome:{BEING.key}", 0, b"{")
    query = ReadState(being=BEING, generation=0, relationship=Relationship(), timezone=None)
    with pytest.raises(UnreadableState):
        await bus.request(query)
