"""A data folder that an earlier release left with work under way.

`queued_events.zip` holds the `state.db` and the NATS 2.9 streams of commit c135610, killed while
handlers were held at each step. Each user is named for their step. All had finished one exchange,
about a message with the id `first`. The dead letters' stream has no age limit, so that it keeps.
"""

from datetime import UTC, datetime
from pathlib import Path
from zipfile import ZipFile

import pytest

from openher_runtime.bus import dead_letters
from openher_runtime.clock import SimulatedClock
from tests.support.system import running_system

FOLDER = Path(__file__).with_name("queued_events.zip")
KILLED_AT = datetime(2030, 5, 6, 12, 1, 10, tzinfo=UTC)

# These have sent a message with the id `second`.
IN_A_TURN = [
    "received",
    "unperceived",
    "perceived",
    "recalled",
    "felt",
    "speaking",
    "replied",
    "stored",
]
GIVEN_UP_ON = ["failed", "dead letter"]
# She is about to write to these.
IN_AN_OUTREACH = [
    "outreach due",
    "outreach requested",
    "outreach recalled",
    "outreach felt",
    "outreach replied",
    "profile changed",
]


async def answered(system, names):
    """For each user, the ids that each of her messages answers."""
    return {
        name: [m["reply_to"] for m in await system.user(name).history() if m["role"] == "being"]
        for name in names
    }


@pytest.mark.parametrize("consumers", ["dropped as after a crash", "kept as after a stop"])
async def test_work_that_was_queued_is_finished_once(tmp_path, model, quick_schedules, consumers):
    with ZipFile(FOLDER) as archive:
        archive.extractall(tmp_path)
    if consumers.startswith("kept"):
        (tmp_path / "bus/stopped-cleanly").touch()

    clock = SimulatedClock(KILLED_AT)
    async with running_system(tmp_path, model, None, clock=clock, perception="reflex") as system:
        await system.skip(minutes=1)
        streams = system.runtime.bus.streams
        [letter] = [each async for each in dead_letters.read(streams)]
        assert letter.subject == f"turn.received.{system.user('dead letter').being.key}"

        await dead_letters.replay(streams, [letter])
        retried = await system.user("failed").post("What do bees do in winter?", "second")
        retried.raise_for_status()
        await system.skip(minutes=1)

        waiting = IN_A_TURN + GIVEN_UP_ON
        assert await answered(system, waiting) == {
            name: [["first"], ["second"]] for name in waiting
        }
        assert await answered(system, IN_AN_OUTREACH) == {
            name: [["first"], []] for name in IN_AN_OUTREACH
        }
        assert [each async for each in dead_letters.read(streams)] == []
