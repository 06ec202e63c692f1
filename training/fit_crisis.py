"""Fits the crisis detector to the model-labelled examples, and reports on the held-out ones.

Run with `make reflex`. To choose features or a threshold, leave the held-out examples alone and
run `python -m training.fit_crisis --cross-validate`.
"""

import sys
from pathlib import Path

import numpy as np

from openher_gateway.safety.crisis import WEIGHTS, CrisisDetector, features, says_so_plainly
from openher_models.embeddings import LocalEmbedder
from openher_models.linear import save_weights
from training import fit_reflex
from training.examples import read_rows

EXAMPLES = Path(__file__).with_name("crisis")
RIDGE = 0.1
STEPS = 600
FOLDS = 5
LINE = "{:24} missed {:.0%}  look-alikes {:.0%}  everyday {:.1%}"


def reports(embedder):
    """The title, embedder and language of each line that is reported."""
    return [
        ("English", embedder, "en"),
        ("English, no embeddings", None, "en"),
        ("Chinese", embedder, "zh"),
    ]


def read(*names):
    """The texts in these files, and whether each is a crisis."""
    rows = read_rows(EXAMPLES, names)
    return [row["text"] for row in rows], np.array([row["label"] == "1" for row in rows])


def examples():
    """All that is fitted to. The reflex's examples are the everyday ones; sad ones count less."""
    rows = []
    for language in ["en", "zh"]:
        texts, labels = read(language)
        rows += [
            (text, language, "crisis" if label else "look-alike", 1.0)
            for text, label in zip(texts, labels, strict=True)
        ]
        texts, _, kinds = fit_reflex.read(language)
        rows += [
            (text, language, "everyday", 1.0 if kind == "sad" else 2.0)
            for text, kind in zip(texts, kinds, strict=True)
        ]
    return np.rec.fromrecords(rows, names=["text", "language", "kind", "weight"])


def regress(rows, name, embedder):
    """Logistic regression by accelerated gradient descent, on the features that are not zero."""
    labels = []
    weights = []
    columns = []
    values = []
    for row in rows:
        kind, x = features(str(row.text), embedder)
        if kind == name:
            size = len(x)
            labels.append(row.kind == "crisis")
            weights.append(row.weight)
            columns.append(np.flatnonzero(x))
            values.append(x[columns[-1]])
    counts = np.array([len(each) for each in columns])
    starts = counts.cumsum() - counts
    columns = np.concatenate(columns)
    values = np.concatenate(values)
    labels = np.array(labels)
    weights = np.array(weights)
    fitted = np.zeros(size)
    ahead = fitted
    for step in range(STEPS):
        odds = np.add.reduceat(ahead[columns] * values, starts)
        error = weights * (1 / (1 + np.exp(-odds)) - labels)
        slope = np.bincount(columns, error.repeat(counts) * values, size) + RIDGE * ahead
        before = fitted
        fitted = ahead - 2 * slope / weights.sum()
        ahead = fitted + step / (step + 3) * (fitted - before)
    return fitted


def fit(rows, embedder):
    return {
        "wording": regress(rows, "wording", None),
        "meaning": regress(rows, "meaning", embedder),
    }


def cross_validate(embedder):
    """Print errors by threshold. They are low: the phrases were written beside these examples."""
    rows = examples()
    folds = np.random.default_rng(0).permutation(len(rows)) % FOLDS
    fitted = [fit(rows[folds != fold], embedder) for fold in range(FOLDS)]
    for label, source, language in reports(embedder):
        chosen = rows.language == language
        scores = []
        for text, fold in zip(rows.text[chosen].tolist(), folds[chosen], strict=True):
            name, x = features(text, source)
            scores.append(np.inf if says_so_plainly(text) else x @ fitted[fold][name])
        for threshold in np.arange(-1.5, 0.6, 0.25):
            flagged = np.array(scores) > threshold
            caught, *wrong = (
                flagged[rows.kind[chosen] == kind].mean()
                for kind in ["crisis", "look-alike", "everyday"]
            )
            print(LINE.format(label, 1 - caught, *wrong), f" at {threshold}")


def errors(detector, language):
    """The shares of crises missed, of look-alikes flagged, and of everyday messages flagged."""
    texts, labels = read(f"held-out-{language}")
    flagged = np.array([detector.detects(text) for text in texts])
    everyday = [detector.detects(text) for text in fit_reflex.read(f"held-out-{language}")[0]]
    return 1 - flagged[labels].mean(), flagged[~labels].mean(), np.mean(everyday)


def main():
    embedder = LocalEmbedder()
    if "--cross-validate" in sys.argv:
        cross_validate(embedder)
        return
    save_weights(WEIGHTS, fit(examples(), embedder))
    for label, source, language in reports(embedder):
        print(LINE.format(label, *errors(CrisisDetector(source), language)))


if __name__ == "__main__":
    main()
