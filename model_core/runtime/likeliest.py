"""The likeliest tokens of a whole vocabulary, from a graph that gives the peak of each block of them."""

import numpy as np

from model_core.runtime.runtime import Floats, Ints

BLOCK = 64
TINY = np.finfo(np.float32).tiny


def likeliest(chances: Floats, peaks: Floats, k: int, target_ids: Ints) -> tuple[Ints, Floats, Floats]:
    """The k best tokens of each row, their log-probabilities, and those of the target_ids.

    The best are all in the k blocks with the highest peaks.
    """
    count, blocks = peaks.shape
    size, taken, rows = chances.shape[1] // blocks, min(k, blocks), np.arange(count)[:, None]
    chosen = (-peaks).argpartition(taken - 1)[:, :taken]
    values = -chances.reshape(count, blocks, size)[rows, chosen].reshape(count, taken * size)
    places = values.argpartition(k - 1)[:, :k]
    places = places[rows, values[rows, places].argsort()]
    best = chosen[rows, places // size] * size + places % size
    log_probs = np.log(chances[rows, np.concatenate([best, target_ids], 1)] + TINY)
    return best, log_probs[:, :k], log_probs[:, k:]
