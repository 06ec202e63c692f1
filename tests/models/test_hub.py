import asyncio
import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from openher_models import disk_space
from openher_models.disk_space import Need, NoRoom, check_room
from openher_models.hub import HubUnreachable, fetch, on_disk, plan_download
from openher_runtime.errors import SetupError
from tests.support.hub import hub_of_this_process
from tests.support.system import eventually

MODEL = "maker/model"
FILES = ["*.safetensors", "*.json"]
WEIGHTS = random.Random(0).randbytes(1_000_000)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with hub_of_this_process(tmp_path, monkeypatch) as hub:
        hub.add(MODEL, {"model.safetensors": WEIGHTS, "config.json": b"{}", "other.bin": b"x"})
        yield hub


def fetched_weights():
    return (fetch(MODEL, FILES) / "model.safetensors").read_bytes()


def leave_free(monkeypatch, size):
    monkeypatch.setattr(disk_space.shutil, "disk_usage", lambda _: SimpleNamespace(free=size))


def test_a_dropped_connection_goes_on_from_where_it_was(hub):
    cuts = [100_000, 200_000, 300_000, 300_000, 900_000]
    hub.drops.extend(cuts)

    assert fetched_weights() == WEIGHTS
    assert hub.starts == [0, *cuts]


def test_what_is_fetched_needs_no_network_again(hub):
    folder = fetch(MODEL, FILES)
    hub.is_down = True

    assert fetch(MODEL, FILES) == folder
    assert sorted(file.name for file in folder.iterdir()) == ["config.json", "model.safetensors"]


def test_a_download_that_was_given_up_is_resumed_by_the_next(hub):
    hub.drops.extend([400_000] * 3)
    with pytest.raises(HubUnreachable, match="check the connection"):
        fetch(MODEL, FILES)
    assert on_disk(MODEL, FILES) is None

    assert fetched_weights() == WEIGHTS
    assert hub.starts.count(0) == 1


def test_a_mirror_that_cannot_resume_still_gives_a_whole_file(hub):
    hub.resumes = False
    hub.drops.append(400_000)
    assert fetched_weights() == WEIGHTS


def test_a_kept_part_that_is_damaged_is_fetched_again(hub, tmp_path):
    hub.drops.extend([400_000] * 3)
    with pytest.raises(HubUnreachable):
        fetch(MODEL, FILES)
    [part] = tmp_path.rglob("*.incomplete")
    part.write_bytes(bytes(400_000))

    assert fetched_weights() == WEIGHTS


def test_a_damaged_file_is_never_used(hub):
    hub.damages = True
    with pytest.raises(SetupError, match="damaged"):
        fetch(MODEL, FILES)
    assert on_disk(MODEL, FILES) is None


def test_an_unknown_model_is_no_passing_fault(hub):
    with pytest.raises(SetupError, match="404; check the name") as caught:
        fetch("maker/other", FILES)
    assert not isinstance(caught.value, HubUnreachable)


async def test_two_who_want_one_file_share_its_download_and_its_progress(hub):
    hub.hold_at = 250_000
    reports = [], []
    both = asyncio.gather(
        *[plan_download(MODEL, FILES).run_in_background("it", each.append) for each in reports]
    )
    await eventually(lambda: all(each and each[-1].progress == 0.25 for each in reports))
    hub.released.set()

    assert len(set(await both)) == 1
    assert hub.starts == [0]


def test_nothing_is_fetched_onto_a_full_disk(hub, monkeypatch):
    leave_free(monkeypatch, 100_000_000)
    with pytest.raises(NoRoom, match=r"needs 301 MB .* has 100 MB free; free 201 MB there, or set"):
        fetch(MODEL, FILES)
    assert hub.starts == []


def test_needs_add_up_on_one_disk_and_not_across_two(tmp_path, monkeypatch):
    leave_free(monkeypatch, 7e9)
    download = Need(tmp_path / "not/yet", 6e9, "HF_HOME")

    check_room("No", [download, Need(Path("/dev"), 2e9, None)])
    with pytest.raises(NoRoom, match=r"needs 8\.3 GB"):
        check_room("No", [download, Need(tmp_path, 2e9, None)])
