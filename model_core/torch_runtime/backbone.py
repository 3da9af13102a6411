"""A backbone's graph, written once for eager torch, TorchScript and ONNX, and its backend on torch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from model_core.backbone.feeding import OUTPUTS, Inputs
from model_core.network.llama import Llama, attention
from model_core.torch_runtime.backbone_capture import CapturedBackbone
from model_core.torch_runtime.devices import DTYPES, inference, on_device, place


def cached_states(
    llama: Llama,
    tokens: Tensor,
    rotation: Tensor,
    bias: Tensor,
    rows_and_n: Sequence[int],
    write: Callable[[int, Tensor], Tensor],
) -> Tensor:
    """`write` adds new keys or values [rows, kv heads, n, size] to a part of the cache, and returns that."""
    heads = llama.shape.heads, llama.shape.kv_heads, llama.shape.kv_heads

    def attend(layer: int, *parts: Tensor) -> Tensor:
        queries, keys, values = (
            part.reshape(*rows_and_n, own, llama.shape.head_size).transpose(1, 2)
            for part, own in zip(parts, heads, strict=True)
        )
        return attention(queries, write(2 * layer, keys), write(2 * layer + 1, values), bias).transpose(1, 2)

    return llama.states(tokens, rotation, attend)


class StepGraph(nn.Module):
    """model_core.backbone.feeding names the arguments and results. The caches follow both."""

    def __init__(self, llama: Llama) -> None:
        super().__init__()
        self.llama = llama
        self.eval()

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        tokens, rotation, slots, bias, scored, top_k, target_ids, *caches = inputs
        put = _ScatterND.apply if torch.onnx.is_in_onnx_export() else _put

        def write(number: int, new: Tensor) -> Tensor:
            caches[number] = put(caches[number], slots, new)
            return caches[number]

        states = cached_states(self.llama, tokens, rotation, bias, slots.shape[::2], write)
        log_probs = self.llama.log_probs(states.index_select(0, scored))
        values, best = log_probs.topk(top_k.shape[0])
        return best, values, log_probs.gather(1, target_ids), *caches

    def example_inputs(self) -> tuple[Tensor, ...]:
        """2 rows of 7 places, each fed 3 tokens."""
        shape = self.llama.shape
        inputs = Inputs(
            np.ones(6, np.int64),
            shape.rotation(np.arange(6)),
            np.stack(list(np.indices((2, shape.kv_heads, 3))), -1),
            np.zeros((2, 1, 3 * shape.heads // shape.kv_heads, 7), np.float32),
            np.arange(5),
            np.zeros(4, np.int64),
            np.zeros((5, 8), np.int64),
        )
        caches = (torch.zeros(2, shape.kv_heads, 7, shape.head_size) for _ in range(2 * shape.layers))
        return *map(torch.from_numpy, inputs), *caches


def _put(cache: Tensor, slots: Tensor, new: Tensor) -> Tensor:
    return cache.index_put_(slots.unbind(3), new)


class _ScatterND(torch.autograd.Function):
    """`_put` as one ONNX node, where the exporter would write dozens."""

    @staticmethod
    def forward(_: Any, cache: Tensor, slots: Tensor, new: Tensor) -> Tensor:
        return _put(cache.clone(), slots, new)

    @staticmethod
    def symbolic(graph: Any, cache: Any, slots: Any, new: Any) -> Any:
        return graph.op("ScatterND", cache, slots, new)


class TorchBackend:
    length_step = 64

    def __init__(
        self, name: str, graph: nn.Module, device: str, precision: str, capture: bool = False
    ) -> None:
        self.name, self.device, self.precision = name, device, precision
        self._graph = place(graph, device, precision)
        self.captured = CapturedBackbone(self._graph) if capture else None

    def zeros(self, shape: Sequence[int]) -> Tensor:
        return torch.zeros(shape, dtype=DTYPES[self.precision], device=self.device)

    def step(self, inputs: Inputs, cache: Tensor) -> Sequence[Any]:
        with inference():
            given = [on_device(array, self.device, self.precision) for array in inputs]
            outputs = self.captured(given, cache) if self.captured else self._graph(*given, *cache)
        return [output.cpu().numpy() for output in outputs[: len(OUTPUTS)]]
