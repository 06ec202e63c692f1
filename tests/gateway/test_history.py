import pytest

from tests.support.memory_stand_in import STATE

DELETED = [3, *range(90, 210), 330]  # more than a whole page, and the last
KEPT = [seq for seq in range(1, 331) if seq not in DELETED]


@pytest.fixture(autouse=True)
def conversation_with_gaps(memory, being):
    for _ in range(330):
        memory.add(being)
    memory.delete(being, DELETED)


@pytest.mark.parametrize("limit", [1, 5, 150, 1000])
@pytest.mark.parametrize("after", [0, 88, 330])
async def test_reading_forwards_skips_gaps_and_stops_at_the_limit(history, being, after, limit):
    seqs = [each.seq async for each in history.messages_after(being, after, limit)]
    assert seqs == [seq for seq in KEPT if seq > after][:limit]


@pytest.mark.parametrize("limit", [1, 5, 150, 1000])
@pytest.mark.parametrize("before", [1, 212, 10**9])
async def test_reading_backwards_skips_gaps_and_stops_at_the_limit(history, being, before, limit):
    seqs = [each.seq async for each in history.messages_before(being, before, limit)]
    assert seqs == [seq for seq in reversed(KEPT) if seq < before][:limit]


async def test_her_state_comes_from_the_genome(history, being):
    assert await history.state(being) == STATE
