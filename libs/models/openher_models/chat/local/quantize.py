"""Shrinks a downloaded model once, and keeps the result.

The work runs in a process of its own: it needs twice the memory that talking does, and if the
system kills it for that, a smaller model can still be tried.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from openher_contracts.base import digest
from openher_models.hub import fetch
from openher_runtime.errors import SetupError
from openher_runtime.settings import CACHE_DIR

QUIET_ENGINE = {"RUST_LOG": "off", "RUST_BACKTRACE": "0"}
_FILES = ["*.safetensors", "*.json", "*.jinja"]
# Below this size four bits a weight cost too much sense, and eight cost little memory.
_FOUR_BITS_FROM = 2e9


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
                [sys.executable, "-m", __name__, source, draft],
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


def _quantize(source: Path, target: Path) -> None:
    from mistralrs import ModelDType, Runner, Which

    size = sum(file.stat().st_size for file in source.glob("*.safetensors"))
    if not size:
        sys.exit("it has no .safetensors weights")
    which: Any = Which.Plain(
        model_id=str(source), write_uqff=str(target / "model.uqff"), dtype=ModelDType.BF16
    )
    Runner(which, in_situ_quant="Q4K" if size > _FOUR_BITS_FROM else "Q8_0")


if __name__ == "__main__":
    _quantize(*map(Path, sys.argv[1:]))
