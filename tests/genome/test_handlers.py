from datetime import timedelta

import pytest

from openher_contracts.base import Being
from openher_contracts.bus.commands import Forget, Reconsider
from openher_contracts.bus.events import DriveTick, Turn, TurnFelt, TurnRecalled
from openher_contracts.bus.prompt_context import PromptContext, PromptMessage
from openher_contracts.bus.queries import Export, ReadState
from openher_contracts.vocabulary import Appraisal, Perception, Reading, Relationship
from openher_genome import service
from openher_runtime.errors import UnreadableState
from tests.support.system import START, eventually, in_own_task

BEING = Being(user="someone", persona="luna")
INSULT = Reading(
    perception=Perception(conflict_level=1), appraisal=Appraisal.of([1] * 5 + [-1] * 3)
)
PRAISE = Reading(appraisal=Appraisal(connection=-1))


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


def verdict_on(event, reading):
    return Reconsider(being=BEING, turn=event.turn, reading=reading, relationship={})


@pytest.mark.parametrize("order", ["guess, verdict", "verdict, guess", "guess, verdict, guess"])
async def test_she_learns_from_the_verdict_as_if_there_had_been_no_guess(bus, order):
    await bus.publish(recalled(1).but(reading=INSULT))
    expected = (await stored(bus))["mind"]
    start_over = Forget(being=BEING, generation=1, from_seq=0, through_seq=0, attempt=1)
    await bus.request(start_over, to="genome")

    for step in order.split(", "):
        if step == "guess":
            await bus.publish(recalled(1).but(reading=PRAISE))
        else:
            await bus.request(verdict_on(recalled(1), INSULT))
    assert (await stored(bus))["mind"] == expected


async def test_the_drift_is_from_the_guess_however_often_it_is_asked_for(bus):
    await bus.publish(recalled(1).but(reading=PRAISE))
    first, second = [await bus.request(verdict_on(recalled(1), INSULT)) for _ in range(2)]

    [guessed] = bus.published(TurnFelt)
    pairs = zip(guessed.state.signals.values(), first.state.signals.values(), strict=True)
    assert first == second
    assert first.drift == pytest.approx(max(abs(old - new) for old, new in pairs))
    assert first.drift > 0


async def test_a_verdict_on_an_earlier_turn_changes_nothing(bus):
    await bus.publish(recalled(1))
    await bus.publish(recalled(2))
    before = await stored(bus)
    await bus.request(verdict_on(recalled(1), INSULT))
    assert await stored(bus) == before


@pytest.mark.parametrize(
    ("guess", "verdict", "still_there", "kept"),
    [(INSULT, PRAISE, True, ["Moo."]), (PRAISE, INSULT, True, []), (PRAISE, PRAISE, False, [])],
)
async def test_a_reply_becomes_a_habit_only_if_the_verdict_rewards_it(
    bus, guess, verdict, still_there, kept
):
    context = PromptContext(history=[PromptMessage(role="being", text="Moo.", at=START, seq=2)])
    await bus.publish(recalled(1))
    await bus.publish(recalled(2).but(reading=guess, context=context))
    await bus.request(verdict_on(recalled(2), verdict))
    await bus.publish(recalled(3).but(context=context if still_there else PromptContext()))

    assert [each["said"] for each in (await stored(bus))["crystals"]] == kept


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


async def test_the_verdicts_of_a_burst_add_up_to_one_drift(bus):
    await bus.publish(recalled(1).but(reading=PRAISE))
    answers = [await bus.request(verdict_on(recalled(1), each)) for each in (INSULT, PRAISE)]
    assert answers[0].drift > 0.05
    assert answers[1].drift == pytest.approx(0, abs=1e-4)
