"""Reads the files of examples. LABELS.md describes them."""

import csv
import hashlib
import random
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent
FOLDS = 5


class Line(NamedTuple):
    text: str
    label: str
    language: str
    source: str  # its folder
    fold: int
    scores: tuple[float, ...] = ()


def labelled(source):
    """The lines of `examples`, `held-out`, `statements` or `statements-held-out`.

    Lines at the same place in two languages are often alike, so they share a fold.
    """
    lines = []
    for file in sorted((FOLDER / source).glob("*.txt")):
        for text in filter(None, file.read_text(encoding="utf-8").splitlines()):
            if text.startswith("[") and text.endswith("]"):
                label = text[1:-1]
                first = len(lines)
            else:
                fold = (len(lines) - first) // 3 % FOLDS
                lines.append(Line(text, label, file.stem, source, fold))
    return lines


def tabled(source, prefix=""):
    """The English and Chinese lines of `crisis` or `reflex`. `prefix` may be `held-out-`."""
    lines = []
    for language in ["en", "zh"]:
        with (FOLDER / source / f"{prefix}{language}.tsv").open(encoding="utf-8") as file:
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
                label = row.get("kind") or {"1": "crisis", "0": "no crisis"}[row["label"]]
                scores = tuple(map(float, row.get("scores", "").split()))
                lines.append(Line(row["text"], label, language, source, len(lines) % FOLDS, scores))
    return lines


def unlabelled():
    """Lines that only show a language."""
    return [
        Line(text, "", file.stem, "languages", number // 3 % FOLDS)
        for file in sorted((FOLDER / "languages").glob("*.txt"))
        for number, text in enumerate(file.read_text(encoding="utf-8").splitlines())
    ]


def numbered(lines):
    """An everyday word with a number, such as "bus 12", which would otherwise pass for an age."""
    rng = random.Random(0)
    made = []
    for line in lines:
        if line.label == "neutral" and line.language in ("en", "zh"):
            word = line.text[:2] if line.language == "zh" else rng.choice(line.text.split())
            text = f"{word} {rng.choice(['', '', '#'])}{rng.randrange(8, 18)}"
            made.append(line._replace(text=text, label="age", source="numbered"))
    return made


def training_lines():
    examples = labelled("examples")
    return [*examples, *tabled("crisis"), *tabled("reflex"), *numbered(examples)]


def held_out_lines():
    """Without those that the examples happen to hold too."""

    def bare(line):
        return "".join(filter(str.isalnum, line.text.casefold()))

    known = set(map(bare, training_lines() + unlabelled()))
    return [line for line in labelled("held-out") if bare(line) not in known]


def fingerprint():
    """Of all that is fitted to. The weights carry it, so that a test can tell if they are stale."""
    lines = [tuple(line) for line in training_lines() + unlabelled()]
    return hashlib.sha256(ascii(lines).encode()).hexdigest()


def statements_fingerprint():
    """The same for the statements, which are placed in the space of the other examples."""
    lines = [fingerprint(), *map(tuple, labelled("statements"))]
    return hashlib.sha256(ascii(lines).encode()).hexdigest()
