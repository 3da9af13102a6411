"""The step interface: what search and evaluation see of a network, on any backend."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from model_core.checkpoint import ModelSpec
from model_core.runtime.interface import Backend, Floats, Ints
from model_core.tokenizer import BOS, PAD


class State(NamedTuple):
    """The decoder's state for some requests. It never changes, so a step can be taken again."""

    context: Sequence[Any]
    hidden: Any  # [height, state size]
    height: int
    offsets: Ints  # [requests, 1]: each one's first row in hidden
    lengths: Ints  # each request's source length; the context is as long as the longest


class Step(NamedTuple):
    state: State
    best: Ints  # [requests, beams, k], the likeliest token first
    log_probs: Floats  # [requests, beams, k]
    probed: Floats  # [requests, beams, probes]
    insight: Floats  # [requests, beams, n]: attribute weights, then the PAB gate, where the model has them


class Runtime:
    def __init__(self, backend: Backend, spec: ModelSpec) -> None:
        self.backend, self.spec = backend, spec
        self.vocabulary = len(spec.tokenizer)

    def encode(
        self, sources: Sequence[Sequence[int]], personas: Sequence[Sequence[int]], noise: Floats | None = None
    ) -> State:
        """`noise` [requests, latent size] places a CVAE's z in its prior. Without it, z is the mean."""
        count = len(sources)
        if noise is None:
            noise = np.zeros((count, self.spec.architecture.latent_size))
        inputs = (pad(sources), np.array(personas, np.int64), noise.astype(np.float32))
        *context, hidden = self.backend.run("encode", inputs)
        return State(
            context, hidden, count, np.arange(count)[:, None], np.array([len(source) for source in sources])
        )

    def step(self, state: State, tokens: Ints, parents: Ints, k: int, probes: Ints | None = None) -> Step:
        """Beam j of request i continues its beam parents[i, j] with tokens[i, j]."""
        count, beams = tokens.shape
        slots, no_probes, offsets = _constants(count, beams, k)
        probes = no_probes if probes is None else probes
        inputs = (tokens, state.offsets + parents, slots, probes, *state.context, state.hidden)
        hidden, *fetched = self.backend.run("step", inputs)
        return Step(State(state.context, hidden, count * beams, offsets, state.lengths), *fetched)

    def select(self, state: State, rows: Ints) -> State:
        """The state of some requests, in the order given. One may be named many times."""
        lengths = state.lengths[rows]
        context = self._context(state, rows, int(lengths.max()))
        return state._replace(context=context, offsets=state.offsets[rows], lengths=lengths)

    def join(self, first: State, second: State) -> State:
        lengths = np.concatenate([first.lengths, second.lengths])
        longest = int(lengths.max())
        inputs: list[Any] = []
        for state in (first, second):
            fits = state.lengths.max() == longest
            inputs += state.context if fits else self._context(state, np.arange(len(state.lengths)), longest)
            inputs += [state.hidden]
        *context, hidden = self.backend.run("join", inputs)
        offsets = np.concatenate([first.offsets, second.offsets + first.height])
        return State(context, hidden, first.height + second.height, offsets, lengths)

    def _context(self, state: State, rows: Ints, length: int) -> Sequence[Any]:
        stored, positions = state.lengths.max(), np.arange(length)
        places = rows[:, None, None] * stored + np.minimum(positions, stored - 1)
        return self.backend.run("select", (rows, places, positions >= stored, *state.context))

    def follow(self, state: State, replies: Sequence[Sequence[int]]) -> tuple[Floats, Floats]:
        """Feed each request a given reply: each token's log-probability (0 past the end), and its insight."""
        targets = pad(replies)
        tokens, parents = np.full((len(replies), 1), BOS), np.zeros((len(replies), 1), np.int64)
        steps = []
        for column in np.ascontiguousarray(targets.T)[:, :, None]:
            step = self.step(state, tokens, parents, 1, column[:, :, None])
            state, tokens = step.state, column
            steps.append((step.probed[:, 0, 0], step.insight[:, 0]))
        log_probs, insight = (np.stack(parts, 1) for parts in zip(*steps, strict=True))
        return np.where(targets == PAD, 0, log_probs), insight

    def score(self, state: State, replies: Sequence[Sequence[int]]) -> Floats:
        """log p of each request's given reply, which ends with EOS if its end is to count."""
        scores: Floats = self.follow(state, replies)[0].sum(1, dtype=np.float64)
        return scores


@lru_cache(1024)
def _constants(count: int, beams: int, k: int) -> tuple[Ints, Ints, Ints]:
    """k as a size, which a trace keeps variable where it would fix a value; no probes; the next offsets."""
    return np.zeros(k, np.int64), np.zeros((count, beams, 0), np.int64), beams * np.arange(count)[:, None]


def pad(rows: Sequence[Sequence[int]]) -> Ints:
    array = np.full((len(rows), max(map(len, rows), default=0)), PAD, np.int64)
    for index, row in enumerate(rows):
        array[index, : len(row)] = row
    return array
