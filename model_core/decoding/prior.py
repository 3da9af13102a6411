"""How likely a reply's opening is with no post and no persona: the measure of a generic reply."""

from collections.abc import Sequence

import numpy as np

from model_core.runtime.interface import Floats, Ints
from model_core.runtime.runtime import Runtime, State


class Prior:
    """Follows the beams of a cohort's newest requests, each for its first few steps."""

    def __init__(self, runtime: Runtime, blank: State) -> None:
        self._runtime, self._blank = runtime, blank
        self._state = blank
        self.count = 0

    def add(self, count: int) -> None:
        state = self._blank if count == 1 else self._runtime.select(self._blank, np.zeros(count, np.int64))
        self._state = self._runtime.join(self._state, state) if self.count else state
        self.count += count

    def keep(self, kept: Sequence[bool]) -> None:
        """`kept` covers the whole cohort, whose last requests are those followed here."""
        rows = [row for row, keep in enumerate(kept[len(kept) - self.count :]) if keep]
        if 0 < len(rows) < self.count:
            self._state = self._runtime.select(self._state, np.array(rows))
        self.count = len(rows)

    def step(self, tokens: Ints, parents: Ints, candidates: Ints) -> Floats:
        step = self._runtime.step(self._state, tokens, parents, candidates.shape[2], candidates)
        self._state = step.state
        return step.probed
