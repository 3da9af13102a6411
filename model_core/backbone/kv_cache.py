"""The keys and values of some requests' tokens.

A request has one row, which its beams share. Each step appends a token for each beam, and a mask tells
which earlier tokens are that beam's own. So nothing is copied when beams branch or die.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from model_core.backbone.shape import LlamaShape

Mask = NDArray[np.bool_]

LENGTH_STEP = 64
"""Rows are this many tokens long, or a multiple. Padding then never changes the order of a sum."""


@dataclass
class Entry:
    """One request."""

    row: int
    position: int
    """Of its next token, in the text."""
    sees: Mask
    """[beams, tokens in the row]"""
    last_step: tuple[NDArray[np.int64], Mask] | None = None
    """The tokens that were fed last, and what they saw."""
    opening: Sequence[Any] | None = None
    """Until its first step, that step's best tokens and their log-probabilities, found with the prompt."""

    @property
    def length(self) -> int:
        return int(self.sees.shape[1])

    def reach(self, position: int) -> None:
        """Its prompt is read up to there."""
        self.position, self.sees = position, np.ones((1, position), bool)

    def forget_opening(self) -> None:
        """Back to before the first step, which must then be computed."""
        if self.opening is not None:
            self.position, self.sees, self.opening = self.position - 1, self.sees[:, :-1], None


class KvCache:
    """`data` is [2 * layers, rows, kv heads, length, head size], in NumPy or in torch.

    The entries are in the order of the requests. They hold the first rows, in any order.
    """

    def __init__(
        self, shape: LlamaShape, zeros: Callable[[Sequence[int]], Any], rows: int, length: int
    ) -> None:
        self._shape, self._zeros = shape, zeros
        self.entries: list[Entry] = []
        self.data = self._allocate(rows, length)

    def reserve(self, rows: int, length: int) -> None:
        """Make room, or give back room that is far more than needed."""
        _, own_rows, _, own_length, _ = self.data.shape
        if not (rows <= own_rows < 4 * rows and length <= own_length < length + 3 * LENGTH_STEP):
            self._move(rows, length)

    def grow(self, length: int) -> None:
        if length > self.data.shape[3]:
            self._move(self.data.shape[1], length)

    def _move(self, rows: int, length: int) -> None:
        old, self.data = self.data, self._allocate(rows, length)
        for entry in self.entries:
            self._put(entry.row, old, entry)

    def append(self, other: "KvCache", entries: Sequence[Entry]) -> None:
        """Copy some requests of another cache to the end of this one."""
        longest = max(entry.length for entry in (*self.entries, *entries))
        self.reserve(len(self.entries) + len(entries), longest)
        for entry in entries:
            self._put(len(self.entries), other.data, entry)
            self.entries.append(replace(entry, row=len(self.entries)))

    def copy(self, entries: Sequence[Entry]) -> "KvCache":
        cache = KvCache(self._shape, self._zeros, len(entries), entries[0].length)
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

    def _allocate(self, rows: int, length: int) -> Any:
        shape, rows = self._shape, 1 << (rows - 1).bit_length()
        return self._zeros(
            (2 * shape.layers, rows, shape.kv_heads, length + -length % LENGTH_STEP, shape.head_size)
        )
