"""Fits the classifier of statements, and then reports on the held-out lines. Run it after `fit`."""

import numpy as np

from openher_models.encoder import Encoder
from openher_models.reflex import Reflex
from openher_models.reflex.classifiers import classifiers, nearness, unit
from openher_models.reflex.statements import KINDS, WEIGHTS
from training.examples import labelled, statements_fingerprint
from training.fit import WORDING_SHARE, Examples, ridge

# The share of passing remarks that each kind may take in. A false loss costs days of her play.
OF_PASSING = {"lasting": 0.05, "wish": 0.005, "loss": 0.003}


def fit(encoder):
    examples = Examples(labelled("statements"))
    places = classifiers().place(np.array([encoder.layers(line.text) for line in examples.lines]))
    packed = (places / np.abs(places).max(axis=1, keepdims=True) * 127).round().astype(np.int8)
    places = unit(packed.astype(np.float32))
    kernel = nearness(places @ places.T) + WORDING_SHARE * examples.by_wording
    everything = np.ones(len(places), bool)
    votes, unseen = ridge(kernel, examples, everything, examples.label[:, None] == KINDS)
    passing = unseen[examples.label == "passing"]
    return {
        "fingerprint": statements_fingerprint(),
        "examples": packed,
        "votes": votes.astype(np.float16),
        "words": (WORDING_SHARE * examples.words.T @ votes).astype(np.float16),
        "thresholds": [
            np.quantile(passing[:, column], 1 - OF_PASSING[kind])
            for column, kind in enumerate(KINDS)
        ],
    }


def held_out_shares(reflex):
    """For each label of the held-out lines, the share that is given each kind."""
    lines = labelled("statements-held-out")
    found = np.array([reflex.statement(line.text) or "passing" for line in lines])
    labels = np.array([line.label for line in lines])
    names = [*KINDS, "passing"]
    return {one: {kind: np.mean(found[labels == one] == kind) for kind in names} for one in names}


if __name__ == "__main__":
    encoder = Encoder()
    np.savez_compressed(WEIGHTS, allow_pickle=False, **fit(encoder))
    for label, row in held_out_shares(Reflex(encoder)).items():
        print(
            f"{label:8} taken for", ", ".join(f"{kind} {share:.1%}" for kind, share in row.items())
        )
