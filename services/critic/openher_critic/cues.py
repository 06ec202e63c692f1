"""Words and phrases that give a mood away, from the `cues-*.txt` lists."""

from functools import cache
from pathlib import Path

import numpy as np

from openher_language.lexicon import Lexicon
from openher_language.tokens import tokens
from openher_models.linear import Floats

_GROUPS = "warm hostile sad happy playful curious distant apology calm everyday".split()  # noqa: SIM905


def count_cues(words: list[str]) -> Floats:
    """How many cues of each group the words hold."""
    counts = np.zeros(len(_GROUPS), np.float32)
    for match in _lexicon().scan(words):
        if match.label:
            counts[_GROUPS.index(match.label)] += 1
    return counts


@cache
def _lexicon() -> Lexicon:
    """Each line of a list is `group: cue cue ...`, where `_` joins the words of a phrase."""
    groups = {}
    for file in sorted(Path(__file__).parent.glob("cues-*.txt")):
        for line in file.read_text(encoding="utf-8").splitlines():
            group, _, cues = line.partition(": ")
            for cue in cues.split():
                groups[tuple(tokens(cue.replace("_", " ")))] = group
    return Lexicon(groups)
