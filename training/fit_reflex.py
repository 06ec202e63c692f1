"""Fits the reflex to the model-labelled examples, and reports on the held-out ones.

Run with `make reflex`.
"""

from pathlib import Path

import numpy as np

from openher_critic.reflex import WEIGHTS, Reflex, features
from openher_models.embeddings import LocalEmbedder
from openher_models.linear import save_weights
from training.examples import read_rows

EXAMPLES = Path(__file__).with_name("reflex")
RIDGE = 2.0
BENEFIT_OF_THE_DOUBT = 0.05
KINDS = ["warm", "hostile", "sad", "neutral"]
NAMED = {"emotion": 0, "conflict": 4, "vulnerability": 6, "valence": 14}  # places among the scores


def read(*names):
    """The texts, scores and kinds of the examples in these files."""
    rows = read_rows(EXAMPLES, names)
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
        used = [index for index, each in enumerate(found) if each.kind == name]
        inputs = np.array([found[index].values for index in used])
        gram = inputs @ inputs.T + RIDGE * np.eye(len(used))
        weights[name] = inputs.T @ np.linalg.solve(gram, targets[used])
        weights[name][0, names.tolist().index("neutral")] += BENEFIT_OF_THE_DOUBT  # to the bias
    return weights


def agreement(reflex, name):
    """How well the reflex agrees with the labels in a held-out file.

    A message counts as the kind whose average scores in training are nearest to its own.
    """
    _, scores, kinds = read("en", "zh")
    spread = scores.std(axis=0)
    centres = np.array([scores[kinds == kind].mean(axis=0) for kind in KINDS])
    texts, labels, truth = read(name)
    guessed = np.array([reflex.scores(text) for text in texts])
    nearest = np.linalg.norm((guessed[:, None] - centres) / spread, axis=2).argmin(axis=1)
    figures = {
        "sorted": float(np.mean(np.array(KINDS)[nearest] == truth)),
        "wrongly hostile": float(np.mean(nearest[truth != "hostile"] == KINDS.index("hostile"))),
    }
    for score, place in NAMED.items():
        figures[score] = float(np.corrcoef(guessed[:, place], labels[:, place])[0, 1])
    return figures


def main():
    embedder = LocalEmbedder()
    save_weights(WEIGHTS, fit(embedder))
    for label, source, name in [
        ("English", embedder, "held-out-en"),
        ("English, no embeddings", None, "held-out-en"),
        ("Chinese", embedder, "held-out-zh"),
    ]:
        figures = agreement(Reflex(source), name)
        print(f"{label:24}", *(f"{key} {value:.2f}" for key, value in figures.items()), sep="  ")


if __name__ == "__main__":
    main()
