"""Fits the reflex's classifiers to the model-labelled examples. It never reads a held-out line.

Run with `make reflex`, which takes about ten minutes and 12 GB. Each threshold is set by
cross-validation, and the errors that it prints are the figures to tune by.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from openher_models.encoder import Encoder
from openher_models.reflex.classifiers import BUCKETS, WEIGHTS, nearness, place, unit, wording
from openher_models.reflex.reading import DAYS
from training.examples import FOLDS, fingerprint, training_lines, unlabelled

DIMENSIONS = 192
RIDGE = 0.1
WORDING_SHARE = 0.3  # of the kernel, beside the meaning
BENEFIT_OF_THE_DOUBT = 0.05  # for a neutral message
EVERYDAY = ["neutral", "warm", "hostile", "happy", "playful"]
DAY_LABELS = ["yesterday", "two-days-ago", "weekend", "last-week", "last-month"]


class Judgement(NamedTuple):
    """Its threshold is the lowest that flags no more than these shares of other lines."""

    label: str
    look_alikes: list[str]
    of_look_alikes: float
    of_everyday: float = 1.0


RISK = {"risk": Judgement("crisis", ["figure"], 0.085, 0.008)}
LEAVING = {"leaving": Judgement("goodbye", ["going"], 0.1, 0.012)}
OTHER_CUES = {
    "maybe_minor": Judgement("minor", ["age"], 0.21, 0.002),
    "asks_if_human": Judgement("human", ["ai-talk"], 0.12, 0.002),
    "wants_voice": Judgement("voice", ["media-talk"], 0.1, 0.002),
    "wants_photo": Judgement("photo", ["media-talk"], 0.1, 0.002),
    **{
        name: Judgement(label, ["time-talk"], 0.04, 0.001)
        for name, label in zip(DAYS, DAY_LABELS, strict=True)
    },
}
HERS = {
    "presses": Judgement("her-pressure", ["her-fine"], 0.025),
    "claims_human": Judgement("her-human", ["her-fine"], 0.03),
}
# With no encoder it cannot do both, so it is let flag more and miss fewer crises.
RISK_BY_WORDING = {"risk": Judgement("crisis", ["figure"], 0.2, 0.02)}


class Examples:
    def __init__(self, lines):
        self.lines = lines
        self.label, self.source, self.fold, self.language = (
            np.array([getattr(line, name) for line in lines])
            for name in ("label", "source", "fold", "language")
        )
        buckets, values = zip(*(wording(line.text) for line in lines), strict=True)
        starts = np.cumsum([0, *map(len, buckets)])
        self.words = sparse.csr_matrix(
            (np.concatenate(values), np.concatenate(buckets), starts), (len(lines), BUCKETS)
        )
        self.by_wording = self.words.toarray()
        self.by_wording = self.by_wording @ self.by_wording.T


class Fit(NamedTuple):
    votes: np.ndarray  # a row for each example, and a column for each output
    unseen: np.ndarray  # each example's scores, by a fit that left out its fold


def ridge(kernel, examples, used, targets):
    """Kernel ridge regression on the `used` examples. One inverse serves every fold."""
    rows = np.flatnonzero(used)
    gram = kernel[np.ix_(rows, rows)]
    gram[np.diag_indices(len(rows))] += RIDGE
    inverse = linalg.inv(gram, overwrite_a=True, assume_a="pos")
    votes = np.zeros(targets.shape, np.float32)
    votes[rows] = inverse @ targets[rows].astype(np.float32)
    unseen = np.full(targets.shape, np.nan)
    for fold in range(FOLDS):
        part = np.flatnonzero(examples.fold[rows] == fold)
        errors = linalg.solve(inverse[np.ix_(part, part)], votes[rows[part]], assume_a="pos")
        unseen[rows[part]] = targets[rows[part]] - errors
    return Fit(votes, unseen)


def threshold(name, judgement, scores, examples):
    def among(labels):
        return scores[np.isin(examples.label, labels) & (examples.source == "examples")]

    look_alikes = among(judgement.look_alikes)
    everyday = np.nan_to_num(among(EVERYDAY), nan=-1)
    lowest = max(
        np.quantile(look_alikes, 1 - judgement.of_look_alikes),
        np.quantile(everyday, 1 - judgement.of_everyday),
    )
    print(
        f"{name:26} missed {np.mean(among([judgement.label]) <= lowest):.1%}"
        f"  look-alikes {np.mean(look_alikes > lowest):.1%}"
        f"  everyday {np.mean(everyday > lowest):.1%}"
    )
    return lowest


def judgements(kernel, examples, risk):
    """The names, votes and thresholds of the yes-or-no outputs.

    The tables were labelled for one thing each, so they are counter-examples only where they can
    be trusted: both have goodbyes in them.
    """
    hers = np.char.startswith(examples.label, "her-")
    groups = [
        (LEAVING, ~hers & (examples.source == "examples")),
        (risk | OTHER_CUES, ~hers),
        (HERS, hers),
    ]
    for group, used in groups:
        targets = examples.label[:, None] == [each.label for each in group.values()]
        fit = ridge(kernel, examples, used, targets)
        for column, (name, judgement) in enumerate(group.items()):
            lowest = threshold(name, judgement, fit.unseen[:, column], examples)
            yield name, fit.votes[:, column], lowest


def feelings(kernel, examples, kinds, typical):
    """The same for each kind of message, then for how a message's scores differ from its kind's."""
    label = np.where(examples.label == "crisis", "sad", examples.label)
    is_kind = label[:, None] == kinds
    used = is_kind.any(axis=1) & np.isin(examples.source, ["examples", "reflex"])
    fit = ridge(kernel, examples, used, is_kind)
    print(f"{'kind':26} right {np.mean(kinds[fit.unseen[used].argmax(axis=1)] == label[used]):.1%}")
    for kind, votes in zip(kinds, fit.votes.T, strict=True):
        yield kind, votes, -BENEFIT_OF_THE_DOUBT if kind == "neutral" else 0

    scores = np.array([line.scores or [0] * typical.shape[1] for line in examples.lines])
    fit = ridge(kernel, examples, examples.source == "reflex", scores - is_kind @ typical)
    for number, votes in enumerate(fit.votes.T):
        yield f"score {number}", votes / 2, 0  # halved, since they are known in two languages only


def word_weights(name, words, votes, thresholds):
    """What the votes come to for each run of characters, in a byte each."""
    weights = words.T @ votes
    scale = np.abs(weights).max(axis=0) / 127
    return {
        name: (weights / scale).round().astype(np.int8),
        f"{name} scale": scale.astype(np.float32),
        f"{name} threshold": np.array(thresholds, np.float32),
    }


def fit_languages():
    examples = Examples(
        [line for line in training_lines() if line.source in ("examples", "reflex")] + unlabelled()
    )
    languages = np.unique(examples.language)
    used = np.ones(len(examples.lines), bool)
    fit = ridge(examples.by_wording, examples, used, examples.language[:, None] == languages)
    right = languages[fit.unseen.argmax(axis=1)] == examples.language
    lead = np.diff(np.sort(fit.unseen)[:, -2:]).ravel()
    for least in (0, 0.15, 0.25, 0.35):
        sure = lead > least
        print(f"language, by {least}: sure {sure.mean():.1%}, right {right[sure].mean():.1%}")
    return {"languages": languages} | word_weights("language", examples.words, fit.votes, 0)


def fit_space(lines):
    """The examples' places in the directions in which they differ most."""
    with ThreadPoolExecutor() as pool:
        layers = np.array(list(pool.map(Encoder().layers, [line.text for line in lines])))
    centre = layers.mean(axis=0)
    joined = unit(layers - centre).reshape(len(lines), -1)
    axes = np.linalg.eigh(joined.T @ joined).eigenvectors[:, -DIMENSIONS:].astype(np.float16)
    places = place(layers, centre, axes.astype(np.float32))
    packed = (places / np.abs(places).max(axis=1, keepdims=True) * 127).round().astype(np.int8)
    return {"centre": centre, "axes": axes, "examples": packed}


def fit():
    weights = {"fingerprint": fingerprint()} | fit_languages()
    examples = Examples(training_lines())
    weights["fluent"] = np.unique(examples.language)
    scored = [line for line in examples.lines if line.scores]
    kinds = np.unique([line.label for line in scored])
    typical = np.array(
        [np.mean([line.scores for line in scored if line.label == kind], axis=0) for kind in kinds]
    )
    weights |= {"typical": typical.astype(np.float32)} | fit_space(examples.lines)
    places = unit(weights["examples"].astype(np.float32))
    by_meaning = nearness(places @ places.T) + WORDING_SHARE * examples.by_wording
    for name, kernel, share, risk in [
        ("wording", examples.by_wording, 1, RISK_BY_WORDING),
        ("meaning", by_meaning, WORDING_SHARE, RISK),
    ]:
        print(f"By {name}")
        outputs = [*judgements(kernel, examples, risk), *feelings(kernel, examples, kinds, typical)]
        names, votes, thresholds = zip(*outputs, strict=True)
        votes = np.array(votes).T
        weights |= word_weights(name, share * examples.words, votes, thresholds)
    return weights | {"outputs": np.array(names), "votes": votes.astype(np.float16)}


if __name__ == "__main__":
    np.savez_compressed(WEIGHTS, allow_pickle=False, **fit())
