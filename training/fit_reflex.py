"""Fits the reflex to the model-labelled examples, and reports on the held-out ones.

Run with `make reflex`.
"""

import csv
from pathlib import Path

import numpy as np

from openher_critic.reflex import WEIGHTS, Reflex, features
from openher_models.embeddings import LocalEmbedder

EXAMPLES = Path(__file__).with_name("reflex")
RIDGE = 2.0
BENEFIT_OF_THE_DOUBT = 0.05
KINDS = ["warm", "hostile", "sad", "neutral"]
NAMED = {"emotion": 0, "conflict": 4, "vulnerability": 6, "valence": 14}


def read(*names):
    rows = []
    for name in names:
        with (EXAMPLES / f"{name}.tsv").open(encoding="utf-8") as file:
            rows += csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
    scores = np.array([row["scores"].split() for row in rows], float)
    return [row["text"] for row in rows], scores, np.array([row["kind"] for row in rows])


def fit(embedder):
    """Ridge regression. Where the evidence is thin, it leans toward a neutral message."""
    texts, scores, kinds = read("en", "zh")
    names = np.unique(kinds)
    is_kind = (kinds[:, None] == names).astype(float)
    typical = is_kind.T @ scores / is_kind.sum(axis=0)[:, None]
    targets = np.c_[is_kind, scores - is_kind @ typical]
    weights = {"typical": typical}
    for name, source in [("wording", None), ("meaning", embedder)]:
        found = [features(text, source) for text in texts]
        used = [index for index, (kind, _) in enumerate(found) if kind == name]
        inputs = np.array([found[index][1] for index in used])
        gram = inputs @ inputs.T + RIDGE * np.eye(len(used))
        weights[name] = inputs.T @ np.linalg.solve(gram, targets[used])
        weights[name][0, : len(names)] += BENEFIT_OF_THE_DOUBT * (names == "neutral")
    return weights


def agreement(reflex, name):
    """Each held-out message goes to the kind whose average training scores it is nearest."""
    _, scores, kinds = read("en", "zh")
    spread = scores.std(axis=0)
    centres = np.array([scores[kinds == kind].mean(axis=0) for kind in KINDS])
    texts, labels, truth = read(name)
    guessed = np.array([reflex.scores(text) for text in texts])
    nearest = np.linalg.norm((guessed[:, None] - centres) / spread, axis=2).argmin(axis=1)
    return {
        "sorted": float(np.mean(np.array(KINDS)[nearest] == truth)),
        "wrongly hostile": float(np.mean(nearest[truth != "hostile"] == KINDS.index("hostile"))),
        **{key: float(np.corrcoef(guessed[:, i], labels[:, i])[0, 1]) for key, i in NAMED.items()},
    }


if __name__ == "__main__":
    embedder = LocalEmbedder()
    np.savez_compressed(WEIGHTS, **{k: v.astype(np.float16) for k, v in fit(embedder).items()})
    for label, source, name in [
        ("English", embedder, "held-out-en"),
        ("English, no embeddings", None, "held-out-en"),
        ("Chinese", embedder, "held-out-zh"),
    ]:
        figures = agreement(Reflex(source), name)
        print(f"{label:24}", *(f"{key} {value:.2f}" for key, value in figures.items()), sep="  ")
