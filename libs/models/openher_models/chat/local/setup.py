"""Picks a model that fits this machine, fetches it and prepares it, once."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from openher_contracts.base import digest
from openher_models.chat.local import quantize
from openher_models.chat.local.model import LocalModel, memory_bytes
from openher_models.chat.local.quantize import QUIET_ENGINE
from openher_models.chat.types import ChatModel
from openher_models.hub import fetch
from openher_runtime.errors import SetupError
from openher_runtime.settings import CACHE_DIR


class Candidate(NamedTuple):
    name: str
    download_gb: float
    machine_gb: float  # the memory a machine needs to prepare it beside its owner's other work


# Best first.
CANDIDATES = [
    Candidate("HuggingFaceTB/SmolLM3-3B", 6.2, 12),
    Candidate("HuggingFaceTB/SmolLM2-1.7B-Instruct", 3.4, 7),
    Candidate("HuggingFaceTB/SmolLM2-360M-Instruct", 0.7, 0),
]
_ADVICE = (
    "This small model is slow and easily confused. For a far better one, put a key such as "
    "ANTHROPIC_API_KEY or OPENAI_API_KEY in .env, or run Ollama (`ollama pull qwen3.5:9b`)."
)
_FILES = ["*.safetensors", "*.json", "*.jinja"]


async def open_local_model(
    name: str | None, timeout: float | None, notify: Callable[[str], None]
) -> ChatModel:
    model = load_local_model(name, timeout, notify)
    await model.load()
    return model


def load_local_model(
    name: str | None, timeout: float | None, notify: Callable[[str], None]
) -> LocalModel:
    if not find_spec("mistralrs"):
        raise SetupError("No local model runs on this machine. Set a provider's key or run Ollama.")
    if name:
        folder = quantized(name, notify)
    else:
        folder, name = _best_available(notify)
    notify(_ADVICE)
    return LocalModel(folder, f"{Path(name).name}, on this machine", timeout or 120)


def _best_available(notify: Callable[[str], None]) -> tuple[Path, str]:
    """A model's folder and name. One that is already prepared wins, so that her voice stays."""
    memory_gb = memory_bytes() / 1e9
    fitting = [each for each in CANDIDATES if each.machine_gb <= memory_gb]
    for name, download_gb, _ in sorted(fitting, key=lambda each: not is_quantized(each.name)):
        if not is_quantized(name):
            notify(f"No key is set, so fetching {name} ({download_gb} GB, once).")
        try:
            return quantized(name, notify), name
        except SetupError as error:
            notify(str(error))
    raise SetupError("No local model could be set up. Set a provider's key in .env, or run Ollama.")


def _folder(model: str) -> Path:
    local = Path(model).expanduser()
    source = str(local.resolve()) if local.is_dir() else model
    return CACHE_DIR / "models" / f"{Path(source).name}-{digest(source)[:8]}"


def is_quantized(model: str) -> bool:
    return _folder(model).exists()


def quantized(model: str, notify: Callable[[str], None]) -> Path:
    """The folder of the quantized model, which is fetched and prepared if need be."""
    folder = _folder(model)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            source = fetch(model, _FILES)
            draft = Path(f"{folder}.draft")
            notify(
                f"Preparing {model} for this machine. This takes two to five silent minutes, once."
            )
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            result = subprocess.run(
                [sys.executable, "-m", quantize.__name__, source, draft],
                env=os.environ | QUIET_ENGINE,
                stderr=subprocess.PIPE,
                text=True,
            )
            if result.returncode:
                shutil.rmtree(draft)
                cause = (result.stderr.strip().splitlines() or ["probably too little memory"])[-1]
                raise SetupError(f"{model} could not be prepared ({cause}).")
            draft.rename(folder)
    return folder
