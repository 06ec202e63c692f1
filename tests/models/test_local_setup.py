"""The set-up of the local model, with a hub on loopback and stand-ins for the engine."""

import asyncio
from contextlib import AsyncExitStack
from types import SimpleNamespace

import psutil
import pytest

from openher_models import disk_space
from openher_models.chat import readiness
from openher_models.chat.local import background, preparing
from openher_models.chat.local import setup as local
from openher_models.chat.readiness import until_ready
from openher_models.chat.types import ChatRequest, ModelError, complete
from openher_runtime.errors import SetupError
from tests.support.chat_model import StandInModel
from tests.support.hub import hub_of_this_process
from tests.support.system import eventually

ALL = BEST, MIDDLE, SMALLEST = [each.name for each in local.CANDIDATES]
SIZES = {BEST: 6_000_000, MIDDLE: 3_000_000, SMALLEST: 1_000_000}
HELLO = ChatRequest(system="", messages=[], max_tokens=1, temperature=0)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with hub_of_this_process(tmp_path, monkeypatch) as hub:
        for name, size in SIZES.items():
            hub.add(name, {"model.safetensors": bytes(size)})
        yield hub


@pytest.fixture
def quantizer(tmp_path, monkeypatch):
    """The program that prepares a model. Left empty, it succeeds at once."""
    (program := tmp_path / "quantizer.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(preparing, "quantize", SimpleNamespace(__name__="quantizer"))
    return program


@pytest.fixture
def loaded(monkeypatch):
    """Loading ends while this is set."""
    (event := asyncio.Event()).set()

    def engine(*_):
        model = StandInModel()
        model.load = event.wait
        model.will_answer("Hi.")
        return model

    monkeypatch.setattr(local, "LocalModel", engine)
    return event


@pytest.fixture
async def open_model(tmp_path, monkeypatch, hub, quantizer, loaded):
    monkeypatch.setattr(preparing, "CACHE_DIR", tmp_path / "cache")
    monkeypatch.setattr(local, "memory_bytes", lambda: 16e9)
    monkeypatch.setattr(background, "RETRY_SECONDS", 0.05)
    monkeypatch.setattr(readiness, "POLL_SECONDS", 0.01)
    async with AsyncExitStack() as stack:

        async def open_model(name=None, notify=print):
            model = await local.open_local_model(name, None, notify)
            stack.push_async_callback(model.close)
            return model

        yield open_model


async def refusal(model):
    with pytest.raises(ModelError) as caught:
        await complete(model, HELLO)
    return caught.value


def is_of(model, name):
    return model.label == f"{name.split('/')[1]}, on this machine"


@pytest.mark.parametrize(
    ("memory_gb", "fetchable", "prepared", "chosen"),
    [
        (16, ALL, [], BEST),
        (8, ALL, [], MIDDLE),
        (4, ALL, [], SMALLEST),
        (16, [SMALLEST], [], SMALLEST),
        (16, [BEST, MIDDLE], [MIDDLE], MIDDLE),
    ],
)
async def test_the_best_model_that_fits_and_can_be_had_is_used(
    open_model, hub, monkeypatch, memory_gb, fetchable, prepared, chosen
):
    monkeypatch.setattr(local, "memory_bytes", lambda: memory_gb * 1e9)
    hub.models = {name: hub.models[name] for name in fetchable}
    for name in prepared:
        preparing.prepared_folder(name).mkdir(parents=True)

    await until_ready(model := await open_model())

    assert is_of(model, chosen)


async def test_a_call_during_the_download_is_told_how_far_it_is(open_model, hub):
    hub.hold_at = 3_000_000
    model = await open_model()
    await eventually(lambda: model.status.progress == 0.5)
    error = await refusal(model)
    hub.released.set()
    await until_ready(model)

    assert error.code == "model_loading"
    assert "3 MB of 6 MB" in str(error)
    assert await complete(model, HELLO) == "Hi."


async def test_a_call_waits_for_a_model_that_is_only_loading(open_model, loaded):
    preparing.prepared_folder(BEST).mkdir(parents=True)
    loaded.clear()
    model = await open_model()
    asyncio.get_running_loop().call_soon(loaded.set)

    assert model.status.state == "loading"
    assert await complete(model, HELLO) == "Hi."


async def test_a_hub_that_is_down_is_tried_again_and_costs_no_better_model(open_model, hub):
    hub.is_down = True
    model = await open_model()
    with pytest.raises(SetupError, match=r"answered 503.*HF_ENDPOINT.*tries again by itself"):
        await until_ready(model)
    assert (await refusal(model)).code == "model_unavailable"

    hub.is_down = False
    await eventually(lambda: model.status.state == "ready")
    assert is_of(model, BEST)


async def test_a_full_disk_is_named_and_then_takes_what_fits(open_model, hub, monkeypatch):
    usage = SimpleNamespace(free=0)
    monkeypatch.setattr(disk_space.shutil, "disk_usage", lambda _: usage)
    model = await open_model(notify=(told := []).append)
    with pytest.raises(SetupError, match=r"360M.* needs 302 MB .* has 0 MB free"):
        await until_ready(model)
    assert hub.starts == []

    usage.free = 304_000_000  # enough for the middle one's download, but not for its copy too
    await eventually(lambda: model.status.state == "ready")
    assert is_of(model, SMALLEST)
    assert sum("Trying a smaller model" in line for line in told) == 2


async def test_a_model_that_cannot_be_prepared_says_why(open_model, quantizer):
    quantizer.write_text("raise SystemExit('unknown architecture')")
    model = await open_model(SMALLEST)

    with pytest.raises(SetupError, match=r"could not be prepared \(unknown architecture\)"):
        await until_ready(model)
    assert "again" not in model.status.message
    assert not preparing.is_prepared(SMALLEST)


async def test_closing_stops_the_preparing_and_leaves_nothing(open_model, quantizer, tmp_path):
    quantizer.write_text(
        "import os, pathlib, sys, time\n"
        "pathlib.Path(sys.argv[2], f'{os.getpid()}.pid').touch()\n"
        "time.sleep(600)"
    )
    model = await open_model()
    [mark] = await eventually(lambda: list(tmp_path.glob("cache/models/*/*.pid")))
    assert (model.status.state, (await refusal(model)).code) == ("preparing", "model_loading")

    await model.close()

    assert not psutil.pid_exists(int(mark.stem))
    assert not mark.parent.exists()


@pytest.mark.parametrize(
    ("name", "cause"), [(".", "no .safetensors weights"), ("qwen3.5:9b", "no name on the hub")]
)
async def test_what_is_plainly_no_model_is_refused_at_once(open_model, name, cause):
    with pytest.raises(SetupError, match=cause):
        await open_model(name)
