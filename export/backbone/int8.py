"""The layers that take a network's place in its int8 graphs. Their weights are in the data file."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from export.backbone.data import input_block
from model_core.backbone.shape import LlamaShape
from model_core.network.llama import Llama, LoraLinear


class Int8Layer(nn.Module):
    def __init__(self, name: str, rows: int, size: int) -> None:
        super().__init__()
        self.size, block = size, input_block(name, size)
        self.block = None if block is None else nn.Buffer(torch.from_numpy(block))
        self.integers = nn.Buffer(torch.zeros(rows, size, dtype=torch.int8))
        self.scales = nn.Buffer(torch.zeros(rows))

    def turn(self, values: Tensor) -> Tensor:
        """A Hadamard block is its own inverse."""
        if self.block is None:
            return values
        return F.linear(values.reshape(-1, int(self.block.shape[0])), self.block).reshape(-1, self.size)


class Int8Embedding(Int8Layer):
    def forward(self, tokens: Tensor) -> Tensor:
        rows, scales = self.integers.index_select(0, tokens), self.scales.index_select(0, tokens)
        return self.turn(rows.float() * scales.unsqueeze(1))


def int8_llama(shape: LlamaShape, vocabulary: int, linear: type[Int8Layer]) -> Llama:
    """A `linear` layer gives each row of inputs a scale of its own, so its result depends on no other row."""
    llama = Llama(shape, vocabulary)
    llama.embedding = Int8Embedding("embedding", vocabulary, shape.hidden_size)
    for name, module in list(llama.named_modules()):
        if isinstance(module, LoraLinear):
            llama.set_submodule(name, linear(name, *module.weight.shape))
    return llama
