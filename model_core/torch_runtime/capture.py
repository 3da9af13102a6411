"""The decoder step as CUDA graphs.

A CUDA graph replays fixed shapes at fixed addresses, so sizes are rounded up to a few buckets and
inputs are copied into each bucket's own tensors.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from model_core.runtime.runtime import round_up
from model_core.runtime.signatures import IGNORED

StepGraph = Callable[..., Sequence[Tensor]]
Shapes = tuple[tuple[int, ...], ...]

BUCKETS_KEPT = 128
BEAMS = (1, 3, 8, 16)
CANDIDATES = 32
"""Every bucket gives this many best tokens and scores this many targets. A step that wants more is rare."""
CAPTURING = threading.Lock()
"""torch allows one capture at a time in a process, and a reload warms up beside the scheduler."""


class Replay:
    """A step on tensors of its own. Off CUDA it runs on them without a graph."""

    def __init__(self, step: StepGraph, inputs: Sequence[Tensor]) -> None:
        self.step, self.inputs = step, inputs
        self.graph: torch.cuda.CUDAGraph | None = None

    def capture(self, pool: Any) -> Any:
        """Returns the memory pool. Buckets can share one, because each step's outputs are copied at once."""
        if not self.inputs[0].is_cuda:
            return None
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):  # libraries set themselves up on first use, which capture forbids
                self.step(*self.inputs)
        torch.cuda.current_stream().wait_stream(stream)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, pool, capture_error_mode="thread_local"):
            self.outputs = self.step(*self.inputs)
        return self.graph.pool()

    def run(self) -> Sequence[Tensor]:
        if self.graph is None:
            return self.step(*self.inputs)
        self.graph.replay()
        return self.outputs


class Bucket(Replay):
    def __init__(self, step: StepGraph, shapes: Shapes, like: Sequence[Tensor]) -> None:
        super().__init__(step, [tensor.new_zeros(shape) for tensor, shape in zip(like, shapes, strict=True)])
        parents = self.inputs[1]
        parents.copy_(torch.arange(parents.numel()).view_as(parents))  # `load` does the reordering
        self.context: Tensor | None = None

    def load(self, tokens: Tensor, parents: Tensor, target_ids: Tensor, *state: Tensor) -> None:
        *context, hidden = state
        own_tokens, _, _, own_targets, *own_context, own_hidden = self.inputs
        count, beams, targets = target_ids.shape
        own_tokens[:count, :beams] = tokens
        own_targets[:count, :beams, :targets] = target_ids
        own_hidden.unflatten(0, own_tokens.shape)[:count, :beams] = hidden[parents]
        if self.context is not context[0]:  # it changes only when requests come or go
            self.context = context[0]
            own_context[2].fill_(IGNORED)
            for own, given in zip(own_context, context, strict=True):
                own[: len(given), :, : given.shape[2]] = given


class CapturedStep:
    """A step that fits no bucket runs uncaptured, as does any new shape once the buckets are all taken."""

    def __init__(self, step: StepGraph) -> None:
        self._step, self._pool = step, None
        self.buckets: dict[Shapes, Bucket] = {}

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        tokens, parents, top_k, target_ids, *state = inputs
        (count, beams, targets), k = target_ids.shape, len(top_k)
        bucket = self._bucket(inputs) if beams <= BEAMS[-1] and max(k, targets) <= CANDIDATES else None
        if bucket is None:
            return self._step(*inputs)
        bucket.load(tokens, parents, target_ids, *state)
        hidden, *fetched = bucket.run()
        hidden = hidden.unflatten(0, bucket.inputs[0].shape)[:count, :beams].flatten(0, 1).clone()
        sizes = (k, k, targets, None)
        return [hidden, *(part[:count, :beams, :size] for part, size in zip(fetched, sizes, strict=True))]

    def _bucket(self, inputs: Sequence[Tensor]) -> Bucket | None:
        tokens, (memory, keys, _, vectors, hidden) = inputs[0], inputs[4:]
        rows, length = round_up(len(tokens)), round_up(memory.shape[2], 16)
        beams = next(size for size in BEAMS if size >= tokens.shape[1])
        shapes = (
            (rows, beams),
            (rows, beams),
            (CANDIDATES,),
            (rows, beams, CANDIDATES),
            (rows, 1, length, memory.shape[3]),
            (rows, 1, length, keys.shape[3]),
            (rows, 1, length),
            (rows, *vectors.shape[1:]),
            (rows * beams, hidden.shape[1]),
        )
        if shapes not in self.buckets and len(self.buckets) < BUCKETS_KEPT:
            bucket = Bucket(self._step, shapes, inputs)
            with CAPTURING:
                self._pool = bucket.capture(self._pool)
            self.buckets[shapes] = bucket
        return self.buckets.get(shapes)
