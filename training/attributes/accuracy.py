"""Attribute accuracy (Zheng's section 4.6) and the biased test sets (equation 6)."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from training.attributes.classifiers import JOINED, NO_CLASS, Classifiers, Predict, draw_groups
from training.evaluation.estimates import Estimate, by_halves
from training.evaluation.examples import Example
from training.learning.batches import Indices

GROUPS = 2000  # of each class
ROUGH_GROUPS = 200  # for each of the interval's halves
HALVES = 40
ROUNDS = 2000  # the paper's M
BIASED_SHARE = 0.2  # the paper keeps 10,000 pairs of 50,000


def under_each_value(examples: Sequence[Example], attribute: str, values: Sequence[str]) -> list[Example]:
    """The other attributes stay those of the true responder."""
    return [each._replace(persona=each.persona | {attribute: value}) for value in values for each in examples]


def accuracy(
    classifiers: Classifiers, attribute: str, examples: Sequence[Example], copies: int = 1
) -> Estimate | None:
    """How often joined replies are given their profile's value. None if two values do not occur.

    The examples may be `copies` of the same posts, one after another. The interval then draws whole posts.
    """
    labels = classifiers.labels(attribute, examples)
    if len(np.setdiff1d(labels, NO_CLASS)) < 2:
        return None
    known = np.flatnonzero(labels != NO_CLASS)
    predict = classifiers.predictor(attribute, [examples[row] for row in known.tolist()])
    rows = np.arange(len(known)).reshape(copies, -1)

    def share(groups: int, posts: Indices) -> float:
        return balanced_accuracy(predict, labels[known], groups, rows[:, posts].ravel())

    return by_halves(partial(share, GROUPS), rows.shape[1], HALVES, partial(share, ROUGH_GROUPS))


def balanced_accuracy(predict: Predict, labels: Indices, count: int, rows: Indices) -> float:
    """All classes are grouped alike, so a model that ignores the profile scores exactly chance."""
    shares = []
    for label in np.unique(labels[rows]).tolist():
        groups = draw_groups(rows[labels[rows] == label], count, np.random.default_rng(0))
        shares.append((predict(groups).argmax(1) == label).double().mean().item())
    return float(np.mean(shares))


def biased_set(classifiers: Classifiers, attribute: str, examples: Sequence[Example]) -> list[Example]:
    """The pairs whose replies show their value most clearly: the same share of each class."""
    labels, predict = classifiers.labels(attribute, examples), classifiers.predictor(attribute, examples)
    chosen = []
    for label in np.setdiff1d(labels, NO_CLASS).tolist():
        rows = np.flatnonzero(labels == label)
        best = np.argsort(-confidence(predict, rows, label), kind="stable")
        chosen += rows[best[: max(JOINED, round(BIASED_SHARE * len(rows)))]].tolist()
    return [examples[row] for row in sorted(chosen)]


def confidence(predict: Predict, rows: Indices, label: int) -> NDArray[np.float64]:
    """c(r) for the replies of one class. Each group that is drawn scores all its members."""
    groups = draw_groups(np.arange(len(rows)), -(-ROUNDS * len(rows) // JOINED), np.random.default_rng(0))
    scores = []
    for part in np.split(groups, range(GROUPS, len(groups), GROUPS)):
        sureness, predicted = (each.numpy() for each in predict(rows[part]).max(1))
        scores.append(np.where(predicted == label, sureness, -sureness))
    totals = np.bincount(groups.ravel(), np.concatenate(scores).repeat(JOINED))
    means: NDArray[np.float64] = totals / np.bincount(groups.ravel())
    return means
