"""Makes the quantized copy of a model, once: checks for room, downloads it and runs `quantize`."""

import asyncio
import os
import shutil
import sys
import time
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from openher_contracts.base import digest
from openher_contracts.insight import ModelStatus
from openher_models.chat.local import quantize
from openher_models.chat.local.layout import GRAPH, suits_onnx
from openher_models.chat.local.quantize import QUIET_ENGINE
from openher_models.chat.readiness import Report
from openher_models.disk_space import Need, check_room
from openher_models.hub import check_name, on_disk, plan_download
from openher_runtime.errors import SetupError
from openher_runtime.settings import CACHE_DIR
from openher_runtime.tasks import repeating
from openher_runtime.threads import in_daemon_thread

_FILES = ["*.safetensors", "*.json", "*.jinja"]
_LARGE_BYTES = 2e9  # above this a model takes minutes, and is cut to four bits a weight, not eight
# Runs a command, and kills it once our end of its standard input closes, as even kill -9 has it do.
_TIED_TO_US = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) 2>/dev/null & exec "$@"'


def prepared_folder(model: str) -> Path:
    local = Path(model).expanduser()
    source = str(local.resolve()) if local.is_dir() else model
    return CACHE_DIR / "models" / f"{Path(source).name}-{digest(source)[:8]}"


def is_prepared(model: str) -> bool:
    return prepared_folder(model).exists()


def check_source(model: str) -> None:
    """Raise `SetupError` if it is plain, without the network, that `model` cannot be prepared."""
    if not (folder := Path(model).expanduser()).is_dir():
        check_name(model)
    elif not _weights_size(folder):
        raise _no_weights(model)


async def prepare(model: str, report: Report) -> None:
    """Fill `prepared_folder(model)`, or raise `SetupError`. It can be cancelled at any point."""
    source = await _fetched(model, report)
    folder = prepared_folder(model)
    await _make_copy(
        model, source, report, is_done=folder.exists, install=lambda made: made.rename(folder)
    )


async def renew(model: str, report: Report) -> None:
    """Convert a copy that was made for mistral.rs, if it can be and its download is still there.

    The old copy works until the graph, which comes last, is in place.
    """
    folder = prepared_folder(model)

    def install(made: Path) -> None:
        for file in sorted(made.iterdir(), key=lambda file: file.name == GRAPH):
            file.replace(folder / file.name)
        for old in [*folder.glob("*.uqff"), *folder.glob("*.safetensors")]:
            old.unlink()

    is_done = (folder / GRAPH).exists
    if is_done() or not any(folder.glob("*.uqff")) or not suits_onnx(folder):
        return
    if source := await in_daemon_thread(lambda: on_disk(model, _FILES)):
        await _make_copy(model, source, report, is_done=is_done, install=install)


async def _make_copy(
    model: str,
    source: Path,
    report: Report,
    *,
    is_done: Callable[[], bool],
    install: Callable[[Path], object],
) -> None:
    if not (size := _weights_size(source)):
        raise _no_weights(model)
    started = time.monotonic()

    async def report_time() -> None:
        report(_preparing(model, size, time.monotonic() - started))

    folder = prepared_folder(model)
    await report_time()
    async with repeating(report_time, every=1), _locked(Path(f"{folder}.lock")):
        if is_done():  # another process made it meanwhile
            return
        draft = Path(f"{folder}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        check_room(f"{model} could not be prepared", [_need_of_copy(size)])
        draft.mkdir()
        try:
            await _quantize(model, source, draft)
            install(draft)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


async def _fetched(model: str, report: Report) -> Path:
    if folder := await in_daemon_thread(lambda: on_disk(model, _FILES)):
        return folder
    download = await in_daemon_thread(lambda: plan_download(model, _FILES))
    check_room(f"{model} could not be set up", [download.need, _need_of_copy(download.size)])
    return await download.run_in_background(Path(model).name, report)


def _weights_size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.glob("*.safetensors"))


def _no_weights(model: str) -> SetupError:
    return SetupError(f"{model} has no .safetensors weights. Name another in DEFAULT_MODEL.")


def _need_of_copy(weights_size: int) -> Need:
    share = 0.45 if weights_size > _LARGE_BYTES else 0.9
    variable = "XDG_CACHE_HOME" if sys.platform == "linux" else None
    return Need(CACHE_DIR, round(weights_size * share), variable)


def _preparing(model: str, weights_size: int, seconds: float) -> ModelStatus:
    """The engine says nothing until it has finished, so there is only the time to tell."""
    minutes, rest = divmod(int(seconds), 60)
    usual = "one to five minutes" if weights_size > _LARGE_BYTES else "under a minute"
    message = f"Preparing {Path(model).name}, once: {minutes}:{rest:02} so far, usually {usual}."
    return ModelStatus(state="preparing", message=message)


@asynccontextmanager
async def _locked(file: Path) -> AsyncIterator[None]:
    lock = FileLock(file, blocking=False)
    while True:
        try:
            lock.acquire()
            break
        except Timeout:
            await asyncio.sleep(0.2)
    try:
        yield
    finally:
        lock.release()


async def _quantize(model: str, source: Path, target: Path) -> None:
    process = await asyncio.create_subprocess_exec(
        *["sh", "-c", _TIED_TO_US, "sh", sys.executable, "-m", quantize.__name__],
        *[str(source), str(target)],
        env=os.environ | QUIET_ENGINE,
        stdin=PIPE,
        stdout=DEVNULL,
        stderr=PIPE,
        start_new_session=True,  # `kill 0` must reach nothing else
    )
    assert process.stdin
    assert process.stderr
    try:
        printed = (await process.stderr.read()).decode(errors="replace")
        await process.wait()
    finally:
        process.stdin.close()
        await process.wait()
    if process.returncode:
        cause = (printed.strip().splitlines() or ["probably too little memory"])[-1]
        raise SetupError(f"{model} could not be prepared ({cause}).")
