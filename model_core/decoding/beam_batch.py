"""Requests of one strategy, stepped together. They may come and go between any two steps."""

from collections.abc import Sequence

import numpy as np

from model_core.decoding.anti_lm import AntiLM
from model_core.decoding.beams import UNUSED, Beams, Candidates
from model_core.decoding.strategies import Strategy
from model_core.runtime.runtime import Floats, Ints, Runtime, State

WIDEST = 512


class BeamBatch:
    def __init__(self, runtime: Runtime, strategy: Strategy, anti_lm: AntiLM | None) -> None:
        self._runtime, self._strategy, self._anti_lm = runtime, strategy, anti_lm
        self.requests: list[Beams] = []
        self._state: State = None

    def add(self, requests: Sequence[Beams], state: State) -> None:
        self._state = self._runtime.join(self._state, state) if self.requests else state
        self.requests += requests
        if self._anti_lm:
            self._anti_lm.count += len(requests)

    def keep(self, kept: Sequence[bool]) -> None:
        rows = [row for row, keep in enumerate(kept) if keep]
        self.requests = [self.requests[row] for row in rows]
        self._state = self._runtime.select(self._state, np.array(rows)) if rows else None
        if self._anti_lm:
            self._anti_lm.keep(kept)

    def step(self) -> list[Beams]:
        """Add a token to every beam, and give up the requests that are done."""
        requests, strategy = self.requests, self._strategy
        fed, parents, scores = _heads(requests)
        step = self._runtime.step(self._state, fed, parents, strategy.candidates)
        self._state, totals = step.state, scores + step.log_probs
        if (anti_lm := self._anti_lm) and anti_lm.count:
            newest = slice(-anti_lm.count, None)
            priors = anti_lm.step(fed[newest], parents[newest], step.best[newest])
            totals[newest] += strategy.information(step.log_probs[newest], priors)
            anti_lm.keep([request.steps + 1 < strategy.prior_steps for request in requests])
        for row in self._advance(requests, step.best, step.log_probs, totals):
            self._look_further(requests[row], row, scores[row : row + 1])
        if done := [request for request in requests if request.done]:
            self.keep([not request.done for request in requests])
        return done

    def _advance(self, requests: Sequence[Beams], best: Ints, log_probs: Floats, totals: Floats) -> list[int]:
        """Returns the rows of the requests whose candidates were all banned."""
        count, _, k = best.shape
        queues = self._strategy.queues(
            log_probs, totals, [(request.task, request.steps) for request in requests]
        )
        # Most candidates are never looked at, and a memoryview makes a number of only those that are.
        flat = ([row.data for row in part.reshape(count, -1)] for part in (best, log_probs, totals))
        rows = zip(queues.tolist(), *flat, strict=True)
        return [
            row for row, found in enumerate(rows) if not requests[row].advance(Candidates._make((*found, k)))
        ]

    def _look_further(self, request: Beams, row: int, scores: Floats) -> None:
        step = self._runtime.widen(self._state, row, min(WIDEST, self._runtime.vocabulary))
        if self._advance([request], step.best, step.log_probs, scores + step.log_probs):
            request.heads = []


def _heads(requests: Sequence[Beams]) -> tuple[Ints, Ints, Floats]:
    """Tokens and parents [requests, beams], and scores [requests, beams, 1]."""
    width = max([len(request.heads) for request in requests])
    heads = [head for request in requests for head in request.heads + [UNUSED] * (width - len(request.heads))]
    tokens, parents, scores = zip(*heads, strict=True)
    ids = np.array(tokens + parents).reshape(2, -1, width)
    return ids[0], ids[1], np.array(scores).reshape(-1, width, 1)
