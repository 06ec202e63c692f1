"""Shrinks a downloaded model once, and keeps the result.

The work runs in a process of its own: it needs twice the memory that talking does, and if the
system kills it for that, a smaller model can still be tried.
"""

import sys
from pathlib import Path
from typing import Any

QUIET_ENGINE = {"RUST_LOG": "off", "RUST_BACKTRACE": "0"}
# Below this size four bits a weight cost too much sense, and eight cost little memory.
_FOUR_BITS_FROM = 2e9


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
