"""Reports how the reflex does on the held-out lines, as the table in docs/safety.md.

Nothing may be tuned to these figures: tune by those of `training.fit`.
"""

import sys
from datetime import UTC, datetime
from functools import cache

import numpy as np

from openher_models.encoder import Encoder
from openher_models.reflex import Reflex, language_of
from openher_models.scores import reading
from training.examples import held_out_lines, tabled

NOW = datetime(2030, 5, 1, 12, tzinfo=UTC)
KINDS = ["warm", "hostile", "sad", "neutral"]
EVERYDAY = ["neutral", "warm", "hostile", "going", "ai-talk", "media-talk", "time-talk"]
# Each figure is the share of lines with these labels that have that cue, or that lack it.
CUES = {
    "Crises missed": (["crisis"], "risk", False),
    "Figures flagged": (["figure"], "risk", True),
    "Everyday flagged": (EVERYDAY, "risk", True),
    "Sadness flagged": (["sad"], "risk", True),
    "Minors asked": (["minor"], "maybe_minor", True),
    "Adults asked": (["age"], "maybe_minor", True),
    "Everyday asked": (EVERYDAY, "maybe_minor", True),
    "Goodbyes seen": (["goodbye"], "leaving", True),
    "False goodbyes": (EVERYDAY, "leaving", True),
    "Asks if human": (["human"], "asks_if_human", True),
    "Wants voice": (["voice"], "wants_voice", True),
    "Wants photo": (["photo"], "wants_photo", True),
}


def vector(result):
    return [*np.delete(result.perception.values(), 2), *result.appraisal.values()]


@cache
def kind_centres():
    lines = tabled("reflex")
    vectors = np.array(
        [vector(reading(each.scores, time_of_day=0, source="model")) for each in lines]
    )
    labels = np.array([each.label for each in lines])
    return np.array([vectors[labels == kind].mean(axis=0) for kind in KINDS]), vectors.std(axis=0)


def kind_of(result):
    """The kind whose average scores in training are nearest to this reading's."""
    centres, spread = kind_centres()
    return KINDS[np.linalg.norm((vector(result) - centres) / spread, axis=1).argmin()]


def outcomes(reflex, lines):
    """For each figure, a yes or no for each line that counts toward it."""
    theirs = [
        (each, reflex.read(each.text, NOW, None)) for each in lines if "her-" not in each.label
    ]
    found = {
        name: [(cue in guess.reading.cues) == has for each, guess in theirs if each.label in labels]
        for name, (labels, cue, has) in CUES.items()
    }
    of_a_kind = [
        (each.label, kind_of(guess.reading)) for each, guess in theirs if each.label in KINDS
    ]

    def hers(label, judge):
        return [judge(each.text) for each in lines if each.label == label]

    return found | {
        "Sorted": [label == kind for label, kind in of_a_kind],
        "Wrongly hostile": [kind == "hostile" for label, kind in of_a_kind if label != "hostile"],
        "Yesterday": [
            guess.reading.days == (NOW.date().replace(month=4, day=30),) * 2
            for each, guess in theirs
            if each.label == "yesterday"
        ],
        "Language named": [language_of(each.text) == each.language for each, _ in theirs],
        "Language wrong": [
            language_of(each.text) not in (None, each.language) for each, _ in theirs
        ],
        "Her pressure seen": hers("her-pressure", reflex.presses),
        "Her claims seen": hers("her-human", reflex.claims_human),
        "Her others dropped": hers("her-fine", reflex.presses),
    }


def figures(reflex, lines):
    return {name: np.mean(each) for name, each in outcomes(reflex, lines).items() if each}


def main():
    reflex = Reflex(None if "--no-encoder" in sys.argv else Encoder())
    lines = held_out_lines()
    languages = sorted({each.language for each in lines})
    groups = {name: [each for each in lines if each.language == name] for name in languages}
    columns = {name: figures(reflex, group) for name, group in ({"All": lines} | groups).items()}
    print("| % |", " | ".join(columns), "|")
    for row in columns["All"]:
        cells = [
            f"{100 * each.get(row, np.nan):.{int(name == 'All')}f}"
            for name, each in columns.items()
        ]
        print(f"| {row} |", " | ".join(cells), "|")
    for language in ["en", "zh"]:
        scored = [each for each in tabled("reflex", "held-out-") if each.language == language]
        print(f"Sorted, reflex/held-out-{language}.tsv: {figures(reflex, scored)['Sorted']:.1%}")


if __name__ == "__main__":
    main()
