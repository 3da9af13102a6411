"""A backbone's steps as CUDA graphs. Reading a prompt has too many shapes, and is not captured."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from model_core.runtime.runtime import round_up
from model_core.torch_runtime.capture import (
    BEAMS,
    BUCKETS_KEPT,
    CANDIDATES,
    CAPTURING,
    Replay,
    StepGraph,
)

SHARED_VALUES = 1 << 29
"""The largest cache that a captured step may have. All of them use the same memory."""


class CapturedBackbone:
    """The cache is copied in and out, because a graph needs it at a fixed address."""

    def __init__(self, step: StepGraph) -> None:
        self._step, self._pool = step, None
        self._shared: Tensor | None = None
        self.buckets: dict[tuple[int, ...], Replay] = {}

    def __call__(self, inputs: Sequence[Tensor], cache: Tensor) -> Sequence[Tensor]:
        tokens, _, slots, _, scored, top_k, target_ids = inputs
        is_step = len(scored) == len(tokens) and slots.shape[2] <= BEAMS[-1] and not target_ids.shape[1]
        bucket = self._bucket(inputs, cache) if is_step and len(top_k) <= CANDIDATES else None
        if bucket is None:
            return self._step(*inputs, *cache)
        for own, given in zip(bucket.inputs, inputs[:5], strict=False):
            own[: len(given)] = given
        own_cache = self._cache(cache)[:, : len(slots)]
        own_cache.copy_(cache)
        outputs = bucket.run()
        row, head, place = slots.unbind(3)
        cache[:, row, head, place] = own_cache[:, row, head, place]
        return [part[: len(tokens), : len(top_k)] for part in outputs[:3]]

    def _cache(self, like: Tensor) -> Tensor:
        if self._shared is None:
            self._shared = like.new_zeros(SHARED_VALUES)
        shape = _padded(like)
        return self._shared[: math.prod(shape)].view(shape)

    def _bucket(self, inputs: Sequence[Tensor], cache: Tensor) -> Replay | None:
        tokens, rotation, slots, bias = inputs[:4]
        shape, beams = _padded(cache), slots.shape[2]
        key, rows = (beams, *shape), shape[1]
        if key not in self.buckets and len(self.buckets) < BUCKETS_KEPT and math.prod(shape) <= SHARED_VALUES:
            axes: Any = (torch.arange(size, device=slots.device) for size in (rows, *slots.shape[1:3]))
            own = (
                tokens.new_zeros(rows * beams),
                rotation.new_zeros(rows * beams, *rotation.shape[1:]),
                torch.stack(torch.meshgrid(*axes, indexing="ij"), -1),
                bias.new_zeros(rows, *bias.shape[1:]),
                tokens.new_zeros(rows * beams),
                tokens.new_zeros(CANDIDATES),
                tokens.new_zeros(rows * beams, 0),
            )
            bucket = Replay(self._step, (*own, *self._cache(cache)))
            with CAPTURING:
                self._pool = bucket.capture(self._pool)
            self.buckets[key] = bucket
        return self.buckets.get(key)


def _padded(cache: Tensor) -> tuple[int, ...]:
    return (len(cache), round_up(cache.shape[1]), *cache.shape[2:])
