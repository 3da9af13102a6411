"""The unfinished replies of a cohort's requests, as arrays."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from model_core.decoding.rules import START
from model_core.decoding.strategies import Task
from model_core.runtime.interface import Flags, Floats, Ints
from model_core.tokenizer import BOS, PAD


class Beams(NamedTuple):
    """Requests are in order of arrival, so the first has taken the most steps."""

    tokens: Ints  # [requests, beams, 1 + most steps]: padding, BOS, the reply so far
    totals: Floats  # [requests, beams]; -inf for a beam not in use
    parents: Ints  # [requests, beams]: the beam that each continues
    readings: Ints  # [requests, beams]: the state of the rules
    steps: Ints  # [requests]
    least: Ints  # [requests]: min_length
    most: Ints  # [requests]: max_length

    @classmethod
    def start(cls, tasks: Sequence[Task], width: int = 1, length: int = 1) -> Self:
        shape = (len(tasks), width)
        tokens = np.full((*shape, length), PAD)
        tokens[..., -1] = BOS
        totals = np.full(shape, -np.inf)
        totals[:, 0] = 0
        steps, least, most = np.array([(0, task.min_length, task.max_length) for task in tasks]).T
        return cls(tokens, totals, np.zeros(shape, np.int64), np.full(shape, START), steps, least, most)

    def add(self, tasks: Sequence[Task]) -> Self:
        new = self.start(tasks, *self.tokens.shape[1:])
        return self._make(np.concatenate(pair) for pair in zip(self, new, strict=True))

    def select(self, rows: Ints) -> Self:
        kept = self._make(part[rows] for part in self)
        return kept._replace(tokens=kept.tokens[..., -1 - kept.steps[0] :])

    def repeats(self, candidates: Ints, classes: Ints) -> Flags:
        """Whether each candidate [requests, beams, k] would repeat a pair of token classes in its beam."""
        said = classes[self.tokens]
        followers = np.where(said[..., :-1] == said[..., -1:], said[..., 1:], -1)
        found: Flags = (followers[:, :, None, :] == classes[candidates][..., None]).any(-1)
        return found
