import json
import shutil
from pathlib import Path

import pytest

from openher_runtime.clock import SimulatedClock
from tests.support.system import START, running_system

FORMATS = sorted(Path(__file__).parent.glob("[0-9]*"))


def part_of(new, old):
    """A later release may add fields."""
    if isinstance(old, dict):
        return {key: part_of(new[key], old[key]) for key in old}
    if isinstance(old, list):
        return [part_of(*pair) for pair in zip(new, old, strict=True)]
    return new


@pytest.mark.parametrize("source", ["data", "backup.zip"])
@pytest.mark.parametrize("kept", FORMATS, ids=lambda folder: folder.name)
async def test_what_was_stored_opens_whole_and_lives_on(
    openher, model, kept, source, quick_schedules
):
    if source == "data":
        shutil.copytree(kept / source, openher.data_dir)
    else:
        assert (await openher.run("restore", kept / source)).status == 0
    before = json.loads((kept / "export.json").read_text())

    async with running_system(openher.data_dir, model, None, clock=SimulatedClock(START)) as system:
        user = system.user("keeper")
        assert part_of((await user.call("GET", "/v1/me/export")).json(), before) == before
        assert (await user.memories("豆包"))[0]["sources"] == ["old"]

        await system.skip(days=10)
        outreach = (await user.history())[-1]
        assert (outreach["role"], outreach["reply_to"]) == ("being", [])
        await user.say("hello again")
        assert "They keep bees" in model.notebook
    assert (await openher.run("referrals")).out == "2030\t1\n"
