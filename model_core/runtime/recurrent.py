"""The step interface on the recurrent network's graphs."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from model_core.checkpoint import ModelSpec
from model_core.runtime.runtime import Floats, Ints, Rows, Runtime, Step, pad
from model_core.runtime.signatures import Backend

MOST_REPLICAS = 4
"""Search holds the GIL for a quarter of the time, or more."""


class RecurrentState(NamedTuple):
    context: Sequence[Any]
    hidden: Any  # [height, state size]
    height: int
    offsets: Ints  # [requests, 1]: each one's first row in hidden
    lengths: Ints  # each request's source length, rounded up; the context is as long as the longest
    last_step: tuple[Any, Ints, Ints] | None = None  # the hidden rows before it, its tokens and their parents


class RecurrentRuntime(Runtime):
    def __init__(self, backend: Backend, spec: ModelSpec) -> None:
        super().__init__(backend, spec)
        self._backend, self._run = backend, backend.run

    def replicas(self) -> Sequence[Runtime]:
        count = min(self._backend.most_replicas, MOST_REPLICAS)
        return [RecurrentRuntime(self._backend.replica(count), self.spec) for _ in range(count) if count > 1]

    def encode(self, sources: Rows, personas: Rows, noise: Floats | None = None) -> RecurrentState:
        count = len(sources)
        if noise is None:
            noise = np.zeros((count, self.spec.architecture.latent_size))
        inputs = (pad(sources), np.array(personas, np.int64), noise.astype(np.float32))
        *context, hidden = self._run("encode", inputs)
        rows, lengths = np.arange(count), np.array([len(source) for source in sources])
        state = RecurrentState(context, hidden, count, rows[:, None], lengths)
        padded = lengths + -lengths % self._backend.length_step
        if padded.max() > lengths.max():
            context = list(self._context(state, rows, int(padded.max())))
        return state._replace(context=context, lengths=padded)

    def step(
        self, state: RecurrentState, tokens: Ints, parents: Ints, k: int, target_ids: Ints | None = None
    ) -> Step:
        count, beams = tokens.shape
        top_k, no_targets, offsets = _constants(count, beams, k)
        rows = state.offsets + np.maximum(parents, 0)
        targets = no_targets if target_ids is None else target_ids
        hidden, *fetched = self._run("step", (tokens, rows, top_k, targets, *state.context, state.hidden))
        last_step = state.hidden, tokens, rows
        return Step(
            RecurrentState(state.context, hidden, count * beams, offsets, state.lengths, last_step), *fetched
        )

    def widen(self, state: RecurrentState, row: int, k: int) -> Step:
        assert state.last_step is not None
        hidden, tokens, rows = state.last_step
        before = self.select(state._replace(hidden=hidden, offsets=0 * state.offsets), np.array([row]))
        return self.step(before, tokens[row : row + 1], rows[row : row + 1], k)

    def repeat(self, state: RecurrentState, count: int) -> RecurrentState:
        return state if count == 1 else self.select(state, np.zeros(count, np.int64))

    def select(self, state: RecurrentState, rows: Ints) -> RecurrentState:
        lengths = state.lengths[rows]
        context = self._context(state, rows, int(lengths.max()))
        return state._replace(context=context, offsets=state.offsets[rows], lengths=lengths)

    def join(self, first: RecurrentState, second: RecurrentState) -> RecurrentState:
        lengths = np.concatenate([first.lengths, second.lengths])
        longest = int(lengths.max())
        inputs: list[Any] = []
        for state in (first, second):
            fits = state.lengths.max() == longest
            inputs += state.context if fits else self._context(state, np.arange(len(state.lengths)), longest)
            inputs += [state.hidden]
        *context, hidden = self._run("join", inputs)
        offsets = np.concatenate([first.offsets, second.offsets + first.height])
        return RecurrentState(context, hidden, first.height + second.height, offsets, lengths)

    def _context(self, state: RecurrentState, rows: Ints, length: int) -> Sequence[Any]:
        stored, positions = state.lengths.max(), np.arange(length)
        places = rows[:, None, None] * stored + np.minimum(positions, stored - 1)
        return self._run("select", (rows, places, positions >= stored, *state.context))

    def follow(self, state: RecurrentState, replies: Rows) -> tuple[Floats, Floats]:
        targets = pad(replies)
        tokens, parents = (
            np.full((len(replies), 1), self.spec.tokenizer.bos),
            np.zeros((len(replies), 1), np.int64),
        )
        steps = []
        for column in np.ascontiguousarray(targets.T)[:, :, None]:
            step = self.step(state, tokens, parents, 1, column[:, :, None])
            state, tokens = step.state, column
            steps.append((step.target_log_probs[:, 0, 0], step.explanation[:, 0]))
        log_probs, explanation = (np.stack(parts, 1) for parts in zip(*steps, strict=True))
        return np.where(targets == 0, 0, log_probs), explanation


@lru_cache(1024)
def _constants(count: int, beams: int, k: int) -> tuple[Ints, Ints, Ints]:
    """k as a size, which a trace keeps variable where it would fix a value; no targets; the next offsets."""
    return np.zeros(k, np.int64), np.zeros((count, beams, 0), np.int64), beams * np.arange(count)[:, None]
