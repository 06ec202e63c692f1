"""Shrinks a downloaded model once, and keeps the result.

The work runs in a process of its own: if the system kills it for the memory that it takes, a
smaller model can still be tried.
"""

import sys
from pathlib import Path
from typing import Any

from openher_models.chat.local.layout import suits_onnx

QUIET_ENGINE = {"RUST_LOG": "off", "RUST_BACKTRACE": "0"}
# Below this size four bits a weight cost too much sense, and eight cost little memory.
_FOUR_BITS_FROM = 2e9


def _quantize(source: Path, target: Path) -> None:
    size = sum(file.stat().st_size for file in source.glob("*.safetensors"))
    if not size:
        sys.exit("it has no .safetensors weights")
    bits = 4 if size > _FOUR_BITS_FROM else 8
    if suits_onnx(source):
        from openher_models.chat.local.graph import convert

        convert(source, target, bits=bits)
    else:
        quantize_for_mistral(source, target, bits=bits)


def quantize_for_mistral(source: Path, target: Path, *, bits: int) -> None:
    from mistralrs import ModelDType, Runner, Which

    which: Any = Which.Plain(
        model_id=str(source), write_uqff=str(target / "model.uqff"), dtype=ModelDType.BF16
    )
    Runner(which, in_situ_quant="Q4K" if bits == 4 else "Q8_0")


if __name__ == "__main__":
    _quantize(*map(Path, sys.argv[1:]))
