"""Runs a converted model on ONNX Runtime, and keeps what it has read within a bound."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from openher_models.chat.local.layout import EMBEDDINGS, GRAPH, Shape

_WORTH_KEEPING = 400  # tokens: more than a turn rewrites of its own talk


class _Saved(NamedTuple):
    tokens: list[int]
    cache: NDArray[np.float32]


class Decoder:
    """It works in one cache of keys and values. A prompt that would overwrite much of it has a
    copy saved first, so that talks can take turns. The oldest copies go, past `spare_bytes`.
    """

    def __init__(self, folder: Path, spare_bytes: int) -> None:
        shape = Shape.of(json.loads((folder / "config.json").read_text()))
        self.context = shape.context
        self._spare_bytes = spare_bytes
        self._embeddings = np.load(folder / EMBEDDINGS, mmap_mode="r")
        options = onnxruntime.SessionOptions()
        # Threads that spin as they wait take twice as long beside any other busy program.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(
            str(folder / GRAPH), options, providers=["CPUExecutionProvider"]
        )
        self._tokens: list[int] = []
        self._saved: list[_Saved] = []
        # Only the part that has been written to takes memory.
        self._cache = np.zeros(
            (2 * shape.layers, 1, shape.cache_heads, shape.context, shape.head_size), np.float32
        )
        self._binding = self._session.io_binding()
        self._binding.bind_output("logits")
        for number, part in enumerate(self._cache):  # as input and output, so it grows in place
            place = ("cpu", 0, np.float32, part.shape, part.ctypes.data)
            self._binding.bind_input(f"past{number}", *place)
            self._binding.bind_output(f"present{number}", *place)

    def begin(self, prompt: list[int]) -> list[int]:
        """Go back to the longest start of `prompt` that has been read, and return the rest."""
        known = prompt[:-1]  # the last token is always read, for its logits
        kept = _shared(self._tokens, known)
        best = max(self._saved, key=lambda each: _shared(each.tokens, known), default=None)
        if len(self._tokens) - kept >= _WORTH_KEEPING:
            self._save()
        if best and (longer := _shared(best.tokens, known)) > kept:
            kept = longer
            self._cache[..., :kept, :] = best.cache[..., :kept, :]
            if len(best.tokens) - kept < _WORTH_KEEPING:
                self._saved = [each for each in self._saved if each is not best]
        while sum(each.cache.nbytes for each in self._saved) > self._spare_bytes:
            del self._saved[0]
        self._tokens = prompt[:kept]
        return prompt[kept:]

    def read(self, tokens: list[int]) -> NDArray[np.float32]:
        """Read on, and return the logits of the next token."""
        length = np.array([len(self._tokens) + len(tokens)], np.int32)
        inputs = {
            "embedded": self._embeddings[tokens].astype(np.float32)[None],
            "last_position": length - 1,
            "length": length,
        }
        for name, value in inputs.items():
            self._binding.bind_cpu_input(name, value)
        self._session.run_with_iobinding(self._binding)
        self._tokens += tokens
        return np.array(self._binding.get_outputs()[0].numpy()[0, 0])

    def _save(self) -> None:
        used = self._cache[..., : len(self._tokens), :]
        if used.nbytes <= self._spare_bytes:
            self._saved.append(_Saved(self._tokens, used.copy()))


def _shared(first: list[int], second: list[int]) -> int:
    """How many tokens the two begin with alike."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(first), len(second)))
