"""Words and phrases that give a mood away, from the `cues-*.txt` lists."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from openher_language.tokens import tokens

GROUPS = "warm hostile sad happy playful curious distant apology calm everyday".split()  # noqa: SIM905
_LONGEST = 6


@cache
def _lexicon() -> dict[tuple[str, ...], int]:
    lexicon = {}
    for file in sorted(Path(__file__).parent.glob("cues-*.txt")):
        for line in filter(None, file.read_text(encoding="utf-8").splitlines()):
            group, _, cues = line.partition(": ")
            for cue in cues.split():
                lexicon[tuple(tokens(cue.replace("_", " ")))] = GROUPS.index(group)
    return lexicon


def cues_in(words: list[str]) -> NDArray[np.float32]:
    """How many of each group. A longer cue hides those inside it: "not bad" hides "bad"."""
    counts, start = np.zeros(len(GROUPS), np.float32), 0
    while start < len(words):
        phrases = (tuple(words[start : start + length]) for length in range(_LONGEST, 0, -1))
        if cue := next((phrase for phrase in phrases if phrase in _lexicon()), ()):
            counts[_lexicon()[cue]] += 1
        start += len(cue) or 1
    return counts
