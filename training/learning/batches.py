"""The order in which pairs are trained on: a function of the seed, so a position in it is three numbers."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from model_core.architecture import Architecture
from training.corpus.corpus import Ints, Pairs
from training.settings.training import TrainingSettings

Indices = NDArray[np.int64]

CHUNK = 65_536  # pairs sorted together: enough that a batch's rows have almost the same lengths
SOURCE_TOKENS = 8  # that count as one target token, so that long posts with short replies cannot fill memory
LEAST_TOKENS = 32
GROUP = 4


class Position(NamedTuple):
    epoch: int = 0
    chunk: int = 0
    batch: int = 0


def shuffled(count: int, start: int, stop: int, seed: list[int]) -> Indices:
    """Places start to stop of a permutation of range(count), without building the rest of it.

    It is i -> (a i + b) mod count with a large a, which scatters every stretch over the whole corpus.
    """
    random = np.random.default_rng(seed)
    stride = int(random.integers(count // 4, count)) or 1
    while math.gcd(stride, count) != 1:
        stride += 1
    return (np.arange(start, min(stop, count), dtype=np.int64) * stride + random.integers(count)) % count


def sample(count: int, most: int) -> Indices:
    """Up to `most` of range(count), spread evenly."""
    return np.arange(min(most, count), dtype=np.int64) * count // min(most, count)


def bucket(
    pairs: Pairs, indices: Indices, architecture: Architecture, tokens: float, rows: int = 0
) -> list[Indices]:
    """Batches of similar lengths, each of about `tokens` target tokens or, if given, `rows` pairs."""
    sources = pairs.source_lengths(indices, architecture).astype(np.int64)
    targets = pairs.target_lengths(indices, architecture).astype(np.int64)
    # Source lengths alternate between rising and falling, so they stay similar where target lengths change.
    order = np.lexsort((np.where(targets % 2, sources, -sources), targets))
    if pairs.profiles:
        order = _by_persona(pairs.persona[indices])
    if rows:
        return np.array_split(indices[order], math.ceil(len(order) / rows))
    cost = np.cumsum(np.maximum(targets, sources / SOURCE_TOKENS)[order])
    count = max(1, round(cost[-1] / tokens))
    cuts = np.searchsorted(cost, cost[-1] * np.arange(1, count) / count, side="right")
    return [batch for batch in np.split(indices[order], cuts) if len(batch)]


def _by_persona(persona: Ints) -> Indices:
    """A backbone reads a persona once for a batch, so a few pairs of one persona go together."""
    order = np.lexsort(persona.T)
    places = np.arange(len(order))
    firsts = np.maximum.accumulate(places * np.diff(persona[order], axis=0, prepend=-1).any(1))
    leaders = order[places - (places - firsts) % GROUP]
    scattered = np.random.default_rng(0).permutation(len(order))  # or large groups would all come first
    return order[np.argsort(scattered[leaders], kind="stable")]


class Batches:
    def __init__(self, pairs: Pairs, architecture: Architecture, settings: TrainingSettings) -> None:
        self.pairs, self.architecture, self.settings = pairs, architecture, settings
        self.mean_length = float(pairs.target_lengths(sample(len(pairs), CHUNK), architecture).mean())
        self.epoch_tokens = self.mean_length * len(pairs)
        planned = min(self.epoch_tokens * settings.epochs, settings.max_tokens or math.inf)
        shrunk = max(LEAST_TOKENS, planned / max(settings.least_steps, 1))
        self.tokens = settings.batch_pairs * self.mean_length or min(settings.batch_tokens, shrunk)
        """The target tokens of a typical batch."""
        self._chunks = math.ceil(len(pairs) / CHUNK)

    def following(self, position: Position) -> Iterator[tuple[Indices, Position]]:
        """Without end, each batch from `position` on, with the position after it."""
        epoch, chunk, first = position
        while True:
            batches = self._chunk(epoch, chunk)
            for number in range(first, len(batches)):
                yield batches[number], Position(epoch, chunk, number + 1)
            epoch, chunk = divmod(epoch * self._chunks + chunk + 1, self._chunks)
            first = 0

    def _chunk(self, epoch: int, chunk: int) -> list[Indices]:
        count, seed = len(self.pairs), self.settings.seed
        start, stop = (count * edge // self._chunks for edge in (chunk, chunk + 1))
        random = np.random.default_rng([seed, epoch, chunk, 1])
        indices = random.permutation(shuffled(count, start, stop, [seed, epoch]))
        batches = bucket(self.pairs, indices, self.architecture, self.tokens, self.settings.batch_pairs)
        return [batches[number] for number in random.permutation(len(batches))]
