"""The local model's own process. It reads a request from a line, and writes a line for each piece.

Each answer closes with how much the process has grown, so that it can be restarted in time.
"""

import json
import os
import re
import select
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from openher_models.chat.local.layout import GRAPH
from openher_models.chat.local.runner import Question, Runner

_CONTROL_TOKEN = re.compile(r"<(?=\|)")


def _runner(folder: Path, spare_bytes: int) -> Runner:
    """The one that the model was prepared for. The other's libraries are not loaded."""
    if (folder / GRAPH).exists():
        from openher_models.chat.local.onnx_runner import OnnxRunner

        return OnnxRunner(folder, spare_bytes)
    from openher_models.chat.local.mistral_runner import MistralRunner

    return MistralRunner(folder)


def _question(fields: dict[str, Any]) -> Question:
    turns = [{"role": "system", "content": fields["system"]}, *fields["messages"]]
    return Question(
        turns=[each | {"content": _CONTROL_TOKEN.sub("< ", each["content"])} for each in turns],
        max_tokens=fields["max_tokens"],
        temperature=fields["temperature"],
        schema=fields["schema"],
        pattern=fields["pattern"],
    )


def _pieces(runner: Runner, question: Question) -> Iterator[Mapping[str, Any]]:
    """Generate an answer, and stop at any further input, which means that it is not wanted."""
    try:
        for piece in runner.answer(question):
            if select.select([0], [], [], 0)[0]:
                return
            yield piece
    except OverflowError:
        yield {"overflow": True}
    except ValueError as error:
        yield {"error": str(error)}


def _serve(folder: Path, spare_bytes: int) -> None:
    with os.fdopen(os.dup(1), "w", buffering=1) as out, os.fdopen(0, "rb", buffering=0) as lines:
        os.dup2(2, 1)  # whatever the engine prints is no answer
        try:
            runner = _runner(folder, spare_bytes)
        except Exception as error:  # those of ONNX Runtime share no narrower class
            print(json.dumps({"error": str(error)}), file=out)
            return
        print(json.dumps({"grown": 0}), file=out)
        for line in filter(bytes.strip, lines):
            for piece in _pieces(runner, _question(json.loads(line))):
                print(json.dumps(piece), file=out)
            print(json.dumps({"grown": runner.grown_bytes()}), file=out)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        _serve(Path(sys.argv[1]), int(sys.argv[2]))
