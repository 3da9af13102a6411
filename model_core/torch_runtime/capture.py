"""The decoder step as CUDA graphs.

A CUDA graph replays fixed shapes at fixed addresses, so sizes are rounded up to a few buckets and
inputs are copied into each bucket's own tensors.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from model_core.runtime.signatures import IGNORED

StepGraph = Callable[..., Sequence[Tensor]]
BUCKETS_KEPT = 64


def _round_up(size: int, least: int) -> int:
    return max(least, 1 << (size - 1).bit_length())


class Bucket:
    """Off CUDA it runs the step on the same padded tensors, without a graph."""

    def __init__(self, step: StepGraph, shapes: Sequence[Sequence[int]], like: Sequence[Tensor]) -> None:
        self.inputs = [tensor.new_zeros(shape) for tensor, shape in zip(like, shapes, strict=True)]
        parents = self.inputs[1]
        parents.copy_(torch.arange(parents.numel()).view_as(parents))  # `load` does the reordering
        self.step = step
        self.context: Tensor | None = None
        self.graph: torch.cuda.CUDAGraph | None = None
        if parents.is_cuda:
            self._capture()

    def _capture(self) -> None:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):  # libraries set themselves up on first use, which capture forbids
                self.step(*self.inputs)
        torch.cuda.current_stream().wait_stream(stream)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, capture_error_mode="thread_local"):
            self.outputs = self.step(*self.inputs)

    def load(self, tokens: Tensor, parents: Tensor, target_ids: Tensor, *state: Tensor) -> None:
        *context, hidden = state
        own_tokens, _, _, own_targets, *own_context, own_hidden = self.inputs
        own_tokens[: len(tokens)] = tokens
        own_targets[: len(tokens)] = target_ids
        torch.index_select(hidden, 0, parents.flatten(), out=own_hidden[: parents.numel()])
        if self.context is not context[0]:  # it changes only when requests come or go
            self.context = context[0]
            own_context[2].fill_(IGNORED)
            for own, given in zip(own_context, context, strict=True):
                own[: len(given), :, : given.shape[2]] = given

    def run(self) -> Sequence[Tensor]:
        if self.graph is None:
            return self.step(*self.inputs)
        self.graph.replay()
        return self.outputs


class CapturedStep:
    def __init__(self, step: StepGraph) -> None:
        self._like: Sequence[Tensor] = ()
        self._bucket = lru_cache(BUCKETS_KEPT)(lambda shapes: Bucket(step, shapes, self._like))

    def __call__(
        self, tokens: Tensor, parents: Tensor, top_k: Tensor, target_ids: Tensor, *state: Tensor
    ) -> list[Tensor]:
        memory, keys, _, vectors, hidden = state
        count, beams = tokens.shape
        rows, length = _round_up(count, 1), _round_up(memory.shape[2], 16)
        self._like = (tokens, parents, top_k, target_ids, *state)
        bucket = self._bucket(
            (
                (rows, beams),
                (rows, beams),
                top_k.shape,
                (rows, *target_ids.shape[1:]),
                (rows, 1, length, memory.shape[3]),
                (rows, 1, length, keys.shape[3]),
                (rows, 1, length),
                (rows, *vectors.shape[1:]),
                (rows * beams, hidden.shape[1]),
            )
        )
        bucket.load(tokens, parents, target_ids, *state)
        hidden, *fetched = bucket.run()
        return [hidden[: count * beams].clone(), *(output[:count] for output in fetched)]
