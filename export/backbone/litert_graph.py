"""A backbone's int8 graph for LiteRT. model_core.backbone.litert_backend runs it, and finishes its work."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from export.backbone.data import Places, place_of
from export.backbone.int8 import Int8Layer, int8_llama
from export.litert.calls import chances_and_peaks, int8_linear
from export.litert.lowering import lower
from model_core.backbone.litert_backend import USUAL_BEAMS
from model_core.backbone.shape import LlamaShape
from model_core.network.llama import Llama
from model_core.torch_runtime.backbone import cached_states


class Int8Linear(Int8Layer):
    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = int8_linear(self.turn(inputs), self.integers, self.scales)
        return outputs


class StepGraph(nn.Module):
    """LiteRT cannot scatter in place. So new keys and values follow the cached ones, and are returned."""

    def __init__(self, llama: Llama) -> None:
        super().__init__()
        self.llama = llama

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        tokens, rotation, bias, scored, *caches = inputs
        written = []

        def write(number: int, new: Tensor) -> Tensor:
            written.append(new)
            return torch.cat([caches[number], new], 2)

        states = cached_states(self.llama, tokens.reshape(-1), rotation, bias, tokens.shape, write)
        return *chances_and_peaks(self.llama.logits(states.index_select(0, scored))), torch.cat(written, 0)


def litert_graph(shape: LlamaShape, vocabulary: int, places: Places, data: Path) -> bytes:
    """The graph holds a copy of the scales, and reads all other weights from the data."""
    graph = StepGraph(int8_llama(shape, vocabulary, Int8Linear))
    for name, buffer in graph.named_buffers():
        if name.endswith(".scales"):
            buffer.numpy()[:] = np.fromfile(data, np.float32, len(buffer), offset=place_of(name, places)[0])
    first = _inputs(shape, 2, USUAL_BEAMS, 11, 5)
    examples = [(first, _inputs(shape, 7, n, 17, 13)) for n in (USUAL_BEAMS + 1, USUAL_BEAMS)]
    return lower(graph, examples, {name: place_of(name, places) for name in graph.state_dict()})


def _inputs(shape: LlamaShape, rows: int, n: int, length: int, scored: int) -> Sequence[Tensor]:
    return (
        torch.zeros(rows, n, dtype=torch.int32),
        torch.from_numpy(shape.rotation(np.arange(rows * n))),
        torch.zeros(rows, 1, shape.heads // shape.kv_heads * n, length + n),
        torch.zeros(scored, dtype=torch.int32),
        *(torch.zeros(rows, shape.kv_heads, length, shape.head_size) for _ in range(2 * shape.layers)),
    )
