"""Figures with 95% intervals, from resampling the pairs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from training.batches import Indices

RESAMPLES = 1000
PERCENTILES = (2.5, 97.5)

Statistic = Callable[[Indices], float]
"""A figure of the pairs at some indices."""


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def bootstrap(statistic: Statistic, count: int) -> Estimate:
    random = np.random.default_rng(0)
    draws = [statistic(random.integers(count, size=count)) for _ in range(RESAMPLES)]
    return Estimate(float(statistic(np.arange(count))), *np.percentile(draws, PERCENTILES).tolist())


def by_halves(
    share: Statistic, count: int, halves: int = RESAMPLES, rough: Statistic | None = None
) -> Estimate:
    """For a share that the bootstrap's repeats would distort, such as that of different items.

    Random halves vary about as much as whole new samples do, so their spread is put around the figure.
    `rough` is a cheaper form of the share, for the halves.
    """
    random, value = np.random.default_rng(0), float(share(np.arange(count)))
    draws = np.array([(rough or share)(random.permutation(count)[: (count + 1) // 2]) for _ in range(halves)])
    return Estimate(value, *np.percentile(value + draws - draws.mean(), PERCENTILES).clip(0, 1).tolist())
