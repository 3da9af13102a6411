"""From the tokens that some requests give the graph to its inputs."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from model_core.backbone.kv_cache import Entry, Feed, KvCache
from model_core.backbone.shape import LlamaShape
from model_core.runtime.runtime import Floats, Ints, Setup


class Inputs(NamedTuple):
    """The graph's, ahead of each layer's keys and values. Each row of the cache is fed n tokens."""

    tokens: Ints  # [rows * n]
    rotation: Floats  # [rows * n, 1, 2, 2, head size / 2]
    slots: Ints  # [rows, kv heads, n, 3]: the row, head and place that each new key and value goes to
    bias: Floats  # [rows, 1, heads / kv heads * n, length]
    scored: Ints  # [m]: the tokens whose successors are scored
    top_k: Ints  # [k]: k as a size, which a trace keeps variable where it would fix a value
    target_ids: Ints  # [m, targets]


OUTPUTS = ("best", "log_probs", "target_log_probs")


class Backend(Setup, Protocol):
    length_step: int
    """With rows of a multiple of this many places, padding never changes the order of a sum."""

    def zeros(self, shape: Sequence[int]) -> Any: ...

    def step(self, inputs: Inputs, cache: Any) -> Sequence[Any]:
        """Writes to the cache in place, and returns OUTPUTS as NumPy arrays."""


class Feeder:
    def __init__(self, backend: Backend, shape: LlamaShape) -> None:
        self._backend, self._shape = backend, shape

    def beams(
        self, cache: KvCache, entries: Sequence[Entry], feeds: Sequence[Feed], k: int, target_ids: Ints | None
    ) -> Sequence[Any]:
        """Each request's tokens are at one position. The outputs are [requests, beams, ...]."""
        count, beams = len(feeds), len(feeds[0].tokens)
        targets = None if target_ids is None else target_ids.reshape(count * beams, -1)
        offsets, scored = np.zeros(beams, np.int64), np.arange(count * beams)
        outputs = self._feed(cache, entries, feeds, offsets, scored, k, targets)
        return [part.reshape(count, beams, part.shape[1]) for part in outputs]

    def text(
        self,
        cache: KvCache,
        entries: Sequence[Entry],
        tokens: Ints,
        scored: Ints,
        k: int,
        target_ids: Ints | None = None,
    ) -> Sequence[Any]:
        """Each request's tokens follow one another."""
        feeds = list(map(Entry.extend, entries, tokens))
        return self._feed(cache, entries, feeds, np.arange(tokens.shape[1]), scored, k, target_ids)

    def _feed(
        self,
        cache: KvCache,
        entries: Sequence[Entry],
        feeds: Sequence[Feed],
        offsets: Ints,
        scored: Ints,
        k: int,
        target_ids: Ints | None,
    ) -> Sequence[Any]:
        """The entries hold neighbouring rows, and all arguments go by their order.

        `offsets` [n] count from each request's next position.
        """
        shape, count, n = self._shape, len(feeds), len(offsets)
        if n == 1 and shape.heads == shape.kv_heads:  # a product of one row rounds otherwise
            twice = [
                Feed(
                    tokens.repeat(2),
                    np.append(places, sees.size),
                    np.pad(sees, ((0, 0), (0, 1))).repeat(2, 0),
                )
                for tokens, places, sees in feeds
            ]
            return self._feed(cache, entries, twice, offsets.repeat(2), 2 * scored, k, target_ids)
        cache.grow(max(feed.sees.shape[1] for feed in feeds))
        first = min(entry.row for entry in entries)
        rows = np.array([entry.row - first for entry in entries])
        tokens, positions = np.empty((2, count, n), np.int64)
        slots = _slots(count, shape.kv_heads, n).copy()
        bias = np.full((count, shape.heads // shape.kv_heads, n, cache.data.shape[3]), -np.inf, np.float32)
        for row, entry, feed in zip(rows.tolist(), entries, feeds, strict=True):
            tokens[row], positions[row], slots[row, ..., 2] = feed.tokens, entry.position, feed.places
            np.copyto(bias[row, :, :, : feed.sees.shape[1]], 0, where=feed.sees)
        inputs = Inputs(
            tokens.ravel(),
            shape.rotation((positions + offsets).ravel()),
            slots,
            bias.reshape(count, 1, -1, bias.shape[3]),
            rows[scored // n] * n + scored % n,
            np.zeros(k, np.int64),
            np.zeros((len(scored), 0), np.int64) if target_ids is None else target_ids,
        )
        return self._backend.step(inputs, cache.data[:, first : first + count])


@lru_cache(64)
def _slots(rows: int, heads: int, n: int) -> Ints:
    return np.stack(list(np.indices((rows, heads, n))), -1)
