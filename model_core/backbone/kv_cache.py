"""The keys and values of some requests' tokens.

A request has one row, which its beams share. Each step adds a token for each beam, and a mask tells
which earlier tokens are that beam's own. So nothing is copied when beams branch, and the tokens of beams
that died leave their places to new ones.
"""

import math
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from model_core.backbone.shape import LlamaShape
from model_core.runtime.runtime import Ints, round_up

Mask = NDArray[np.bool_]

HEADROOM = 24
"""Places to spare in a new row. A step reads the whole row, but a row that grows is copied."""
LARGEST_SPARE = 1 << 25  # values


class Feed(NamedTuple):
    """What one request gives the graph."""

    tokens: Ints  # [n]
    places: Ints  # [n]: where in its row they go
    sees: Mask  # [n, places]: what each attends to, which includes itself


@dataclass
class Entry:
    """One request."""

    row: int
    position: int
    """Of its next token, in the text."""
    sees: Mask
    """[beams, places in use]"""
    last_step: Feed | None = None
    opening: Sequence[Any] | None = None
    """Until its first step, that step's best tokens and their log-probabilities, found with the prompt."""

    @property
    def length(self) -> int:
        return int(self.sees.shape[1])

    def reach(self, position: int) -> None:
        """Its prompt is read up to there."""
        self.position, self.sees = position, np.ones((1, position), bool)

    def branch(self, tokens: Ints, parents: Ints) -> Feed:
        """A step's tokens take the first places that no parent sees."""
        beams = np.arange(len(tokens))
        sees = np.zeros((len(tokens), self.length + len(tokens)), bool)
        sees[:, : self.length] = self.sees[np.where(parents < 0, parents[0], parents)]
        places = np.flatnonzero(~sees.any(0))[: len(tokens)]
        sees[beams, places] = True
        return Feed(tokens, places, sees[:, : max(self.length, places[-1] + 1)])

    def extend(self, tokens: Ints) -> Feed:
        """The tokens follow one another."""
        sees = np.hstack([self.sees.repeat(len(tokens), 0), np.tri(len(tokens), dtype=bool)])
        return Feed(tokens, self.length + np.arange(len(tokens)), sees)

    def forget_opening(self) -> None:
        """Back to before the first step, which must then be computed."""
        if self.opening is not None:
            self.position, self.sees, self.opening = self.position - 1, self.sees[:, :-1], None


class Memory:
    """Hands out caches' data. It keeps a used block of each size, because a new one costs page faults."""

    def __init__(self, shape: LlamaShape, zeros: Callable[[Sequence[int]], Any], length_step: int) -> None:
        self._shape, self._zeros, self._length_step = shape, zeros, length_step
        self._spare: dict[int, Any] = {}

    def padded(self, length: int) -> int:
        return length + HEADROOM + -(length + HEADROOM) % self._length_step

    def take(self, owner: object, rows: int, length: int) -> tuple[Any, Callable[[], object]]:
        """Also returns a function that gives it back, as the owner's end does.

        What the data holds at first is masked out, like padding.
        """
        shape = self._shape
        sizes = (2 * shape.layers, round_up(rows), shape.kv_heads, self.padded(length), shape.head_size)
        size = math.prod(sizes)
        if (rounded := round_up(size)) > LARGEST_SPARE:
            return self._zeros(sizes), lambda: None
        if (block := self._spare.pop(rounded, None)) is None:
            block = self._zeros([rounded])
        return block[:size].reshape(sizes), weakref.finalize(owner, self._spare.setdefault, rounded, block)


class KvCache:
    """`data` is [2 * layers, rows, kv heads, length, head size], in NumPy or in torch.

    The entries are in the order of the requests. They hold the first rows, in any order.
    """

    def __init__(self, memory: Memory, rows: int, length: int) -> None:
        self._memory = memory
        self.entries: list[Entry] = []
        self.data, self._give_back = memory.take(self, rows, length)

    def reserve(self, rows: int, length: int) -> None:
        """Make room, or give back room that is far more than needed."""
        _, own_rows, _, own_length, _ = self.data.shape
        longest = self._memory.padded(length) + HEADROOM
        if not (rows <= own_rows < 4 * rows and length <= own_length <= longest):
            self._move(rows, length)

    def grow(self, length: int) -> None:
        if length > self.data.shape[3]:
            self._move(self.data.shape[1], length)

    def _move(self, rows: int, length: int) -> None:
        old, give_back = self.data, self._give_back
        self.data, self._give_back = self._memory.take(self, rows, length)
        for entry in self.entries:
            self._put(entry.row, old, entry)
        give_back()

    def append(self, other: "KvCache", entries: Sequence[Entry]) -> None:
        """Copy some requests of another cache to the end of this one."""
        longest = max(entry.length for entry in (*self.entries, *entries))
        self.reserve(len(self.entries) + len(entries), longest)
        for entry in entries:
            self._put(len(self.entries), other.data, entry)
            self.entries.append(replace(entry, row=len(self.entries)))

    def copy(self, entries: Sequence[Entry]) -> "KvCache":
        cache = KvCache(self._memory, len(entries), entries[0].length)
        cache.append(self, entries)
        return cache

    def keep(self, requests: Sequence[int]) -> None:
        """The last rows move into the gaps."""
        self.entries = [self.entries[request] for request in requests]
        gaps = set(range(len(requests))) - {entry.row for entry in self.entries}
        for entry in self.entries:
            if entry.row >= len(requests):
                self._put(gap := gaps.pop(), self.data, entry)
                entry.row = gap

    def _put(self, row: int, source: Any, entry: Entry) -> None:
        self.data[:, row, :, : entry.length] = source[:, entry.row, :, : entry.length]
