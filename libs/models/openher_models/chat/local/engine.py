"""The local model's own process. It reads a request from a line, and writes a line for each piece.

On a processor the engine never drops a cached prompt, and grows by some 150 MB a turn. Only ending
the process gives that memory back, so each answer closes with how much it has grown.
"""

import json
import os
import re
import select
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from mistralrs import ChatCompletionRequest, Runner, Which

_CONTROL_TOKEN = re.compile(r"<(?=\|)")


def _resident_bytes() -> int:
    with suppress(OSError):  # a Mac runs it on the GPU, where it does not grow
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 0


def _request(fields: dict[str, Any]) -> ChatCompletionRequest:
    turns = [{"role": "system", "content": fields["system"]}, *fields["messages"]]
    grammar: dict[str, Any] = {}
    if fields["schema"]:
        grammar = {"grammar_type": "json_schema", "grammar": json.dumps(fields["schema"])}
    elif fields["pattern"]:
        grammar = {"grammar_type": "regex", "grammar": fields["pattern"]}
    return ChatCompletionRequest(
        model="default",
        messages=[each | {"content": _CONTROL_TOKEN.sub("< ", each["content"])} for each in turns],
        max_tokens=fields["max_tokens"],
        temperature=fields["temperature"],
        top_k=40,
        min_p=0.08,
        stream=True,
        enable_thinking=False,
        **grammar,
    )


def _pieces(runner: Any, fields: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Generate an answer, and stop at any further input, which means that it is not wanted."""
    try:
        for chunk in runner.send_chat_completion_request(_request(fields)):
            if select.select([0], [], [], 0)[0]:
                return
            choice = chunk.choices[0]
            yield {"text": choice.delta.content or "", "cut": choice.finish_reason == "length"}
    except ValueError as error:
        yield {"error": str(error)}


def _serve(folder: Path) -> None:
    with os.fdopen(os.dup(1), "w", buffering=1) as out, os.fdopen(0, "rb", buffering=0) as lines:
        os.dup2(2, 1)  # whatever the engine prints is no answer
        shards = sorted(shard.name for shard in folder.glob("*.uqff"))
        try:
            which: Any = Which.Plain(model_id=str(folder), from_uqff=shards)
            runner = Runner(which, max_seqs=1, prefix_cache_n=4)
        except ValueError as error:
            print(json.dumps({"error": str(error)}), file=out)
            return
        loaded = _resident_bytes()
        print(json.dumps({"grown": 0}), file=out)
        for line in filter(bytes.strip, lines):
            for piece in _pieces(runner, json.loads(line)):
                print(json.dumps(piece), file=out)
            print(json.dumps({"grown": _resident_bytes() - loaded}), file=out)


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        _serve(Path(sys.argv[1]))
