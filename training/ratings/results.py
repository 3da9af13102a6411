"""Means, acceptance rates and the raters' agreement."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from training.evaluation.estimates import Estimate
from training.evaluation.prediction import ratio
from training.learning.batches import Indices
from training.ratings.scales import SCALES
from training.ratings.study import Study


class Rated(NamedTuple):
    ratings: int
    mean: Estimate
    acceptance: Estimate


class Result(NamedTuple):
    """Of one question. A kappa that is not defined is None."""

    systems: dict[str, Rated]
    unrated: int
    fleiss_kappa: float | None
    randolph_kappa: float | None


def tally(study: Study, raters: Sequence[dict[str, int]]) -> Result:
    """Intervals resample the posts, since the ratings of one reply are not independent."""
    scale, items = SCALES[study.scale], study.items
    scores = np.array(scale.scores)
    counts = np.array([[sum(each.get(code) == n for each in raters) for n in scores] for code in items])
    systems = {}
    for system in study.systems:
        own = counts[np.array([system in item.systems for item in items.values()]) & counts.any(1)]
        if len(own):
            totals = own @ scores, own @ (scores >= scale.accepted)
            systems[system] = Rated(int(own.sum()), *(ratio(total, own.sum(1)) for total in totals))
    return Result(systems, len(raters) * len(items) - int(counts.sum()), *kappas(counts))


def kappas(counts: Indices) -> tuple[float | None, float | None]:
    """counts [items, scores] -> Fleiss' kappa, and Randolph's, whose chance is an even use of the scale."""
    counts = counts[counts.sum(1) > 1]
    if not len(counts):
        return None, None
    raters = counts.sum(1)
    agreement = np.mean((counts * (counts - 1)).sum(1) / (raters * (raters - 1)))
    chances = ((counts.sum(0) / counts.sum()) ** 2).sum(), 1 / counts.shape[1]
    fleiss, randolph = (float((agreement - each) / (1 - each)) if each < 1 else None for each in chances)
    return fleiss, randolph
