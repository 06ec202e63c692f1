"""Answers a request on mistral.rs, which has a Mac's GPU and knows many kinds of model.

On a processor it never drops a cached prompt, and grows by some 150 MB a turn. Only ending the
process gives that memory back.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import mistralrs

from openher_models.chat.local.runner import MIN_P, TOP_K, Piece, Question


class MistralRunner:
    def __init__(self, folder: Path) -> None:
        shards = sorted(shard.name for shard in folder.glob("*.uqff"))
        which: Any = mistralrs.Which.Plain(model_id=str(folder), from_uqff=shards)
        self._runner: Any = mistralrs.Runner(which, max_seqs=1, prefix_cache_n=4)
        self._loaded_bytes = _resident_bytes()

    def grown_bytes(self) -> int:
        return _resident_bytes() - self._loaded_bytes

    def answer(self, question: Question) -> Iterator[Piece]:
        for chunk in self._runner.send_chat_completion_request(_request(question)):
            choice = chunk.choices[0]
            yield Piece(text=choice.delta.content or "", cut=choice.finish_reason == "length")


def _resident_bytes() -> int:
    with suppress(OSError):  # a Mac runs it on the GPU, where it does not grow
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return 0


def _request(question: Question) -> mistralrs.ChatCompletionRequest:
    grammar: dict[str, Any] = {}
    if question.schema:
        grammar = {"grammar_type": "json_schema", "grammar": json.dumps(question.schema)}
    elif question.pattern:
        grammar = {"grammar_type": "regex", "grammar": question.pattern}
    return mistralrs.ChatCompletionRequest(
        model="default",
        messages=question.turns,
        max_tokens=question.max_tokens,
        temperature=question.temperature,
        top_k=TOP_K,
        min_p=MIN_P,
        stream=True,
        enable_thinking=False,
        **grammar,
    )
