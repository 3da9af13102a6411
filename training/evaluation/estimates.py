"""Figures with 95% intervals, from resampling the pairs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from training.learning.batches import Indices

RESAMPLES = 1000
PERCENTILES = (2.5, 97.5)

Statistic = Callable[[Indices], float]
"""A figure of the pairs at some indices."""


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Resampled(Estimate):
    """An estimate that keeps its figure for each resample. Equally many pairs are resampled alike."""

    draws: NDArray[np.float64]


def _interval(value: float, draws: NDArray[np.float64]) -> Resampled:
    estimate = Resampled(value, *np.percentile(draws, PERCENTILES).tolist())
    estimate.draws = draws
    return estimate


def paired_difference(first: Estimate, second: Estimate) -> Estimate:
    """For figures of the same pairs. What both owe to the choice of pairs cancels in each resample."""
    assert isinstance(first, Resampled)
    assert isinstance(second, Resampled)
    return _interval(first.value - second.value, first.draws - second.draws)


def bootstrap(statistic: Statistic, count: int) -> Estimate:
    random = np.random.default_rng(0)
    draws = np.array([statistic(random.integers(count, size=count)) for _ in range(RESAMPLES)], float)
    return _interval(float(statistic(np.arange(count))), draws)


def by_halves(
    share: Statistic, count: int, halves: int = RESAMPLES, rough: Statistic | None = None
) -> Estimate:
    """For a share that the bootstrap's repeats would distort, such as that of different items.

    Random halves vary about as much as whole new samples do, so their spread is put around the figure.
    `rough` is a cheaper form of the share, for the halves.
    """
    random, value = np.random.default_rng(0), float(share(np.arange(count)))
    draws = np.array([(rough or share)(random.permutation(count)[: (count + 1) // 2]) for _ in range(halves)])
    return _interval(value, (value + draws - draws.mean()).clip(0, 1))
