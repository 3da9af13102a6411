"""A Llama-family network, written once for training and export.

It reads a flat list of tokens. The caller's `attend` says which tokens each one sees.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from model_core.backbone.shape import LlamaShape
from model_core.errors import PersonaError

Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]
"""A layer's number, and its queries, keys and values [tokens, their heads, size] -> like the queries."""


def attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """Grouped-query attention. torch's own is several times slower in bf16 on a CPU.

    queries [rows, heads, n, size]; keys and values [rows, kv heads, length, size];
    bias [rows or 1, 1, heads / kv heads * n, length], which is hugely negative where a query may not look.
    """
    grouped = queries.reshape(-1, keys.shape[1], bias.shape[2], keys.shape[3])
    weights = (grouped @ keys.transpose(2, 3) + bias).softmax(-1)
    return (weights @ values).view_as(queries)


class LoraLinear(nn.Module):
    """W x + B A x. At rank 0 it is a plain linear layer."""

    def __init__(self, inputs: int, outputs: int, rank: int = 0) -> None:
        super().__init__()
        self.rank = rank
        self.weight = nn.Parameter(torch.empty(outputs, inputs))
        if rank:
            self.lora_a = nn.Parameter(torch.randn(rank, inputs) / math.sqrt(inputs))
            self.lora_b = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.type_as(self.weight)
        outputs = F.linear(inputs, self.weight)
        if not self.rank:
            return outputs
        return outputs.addmm_(F.linear(inputs, self.lora_a), self.lora_b.T.type_as(outputs))


class RmsNorm(nn.Module):
    def __init__(self, shape: LlamaShape) -> None:
        super().__init__()
        self.weight, self.epsilon = nn.Parameter(torch.empty(shape.hidden_size)), shape.norm_epsilon

    def forward(self, states: Tensor) -> Tensor:
        """Spelled as ONNX Runtime must see it, to fuse it into one operator."""
        return self.weight * (states / torch.sqrt(states.pow(2).mean(-1, keepdim=True) + self.epsilon))


class Block(nn.Module):
    def __init__(self, shape: LlamaShape, rank: int, number: int) -> None:
        super().__init__()
        self.shape, self.number = shape, number
        self.attention_norm, self.mlp_norm = RmsNorm(shape), RmsNorm(shape)
        self.qkv = LoraLinear(shape.hidden_size, (shape.heads + 2 * shape.kv_heads) * shape.head_size, rank)
        self.out = LoraLinear(shape.heads * shape.head_size, shape.hidden_size, rank)
        self.gate_up = LoraLinear(shape.hidden_size, 2 * shape.mlp_size, rank)
        self.down = LoraLinear(shape.mlp_size, shape.hidden_size, rank)

    def forward(self, states: Tensor, rotation: Tensor, attend: Attend) -> Tensor:
        heads, kv_heads, size = self.shape.heads, self.shape.kv_heads, self.shape.head_size
        projected = self.qkv(self.attention_norm(states)).view(-1, heads + 2 * kv_heads, size)
        turned, values = projected.split([heads + kv_heads, kv_heads], 1)
        turned = (turned.reshape(-1, heads + kv_heads, 2, 1, size // 2) * rotation).sum(2)
        queries, keys = turned.reshape(-1, heads + kv_heads, size).split([heads, kv_heads], 1)
        states = states + self.out(attend(self.number, queries, keys, values).reshape(-1, heads * size))
        gate, up = self.gate_up(self.mlp_norm(states)).split([self.shape.mlp_size] * 2, -1)
        outputs: Tensor = states + self.down(F.silu(gate) * up)
        return outputs


class Llama(nn.Module):
    """Its weights are unset until `load`. With a rank, only the adapter is trained."""

    def __init__(self, shape: LlamaShape, vocabulary: int, rank: int = 0) -> None:
        super().__init__()
        self.shape = shape
        self.embedding: nn.Module = nn.Embedding.from_pretrained(torch.empty(vocabulary, shape.hidden_size))
        self.blocks = nn.ModuleList(Block(shape, rank, number) for number in range(shape.layers))
        self.norm, self.head = RmsNorm(shape), LoraLinear(shape.hidden_size, vocabulary)
        if shape.tied:
            self.head.weight = self.embedding.get_parameter("weight")
        for module in self.modules():
            if hasattr(module, "weight"):
                module.get_parameter("weight").requires_grad_(not rank)

    def load(self, weights: Iterable[tuple[str, np.ndarray]]) -> None:
        for module, weight in weights:
            own = self.get_parameter(f"{module}.weight")
            if own.shape != weight.shape:
                raise PersonaError(
                    f"The base model's weights do not fit its config and tokenizer, at {module}."
                )
            own.data.copy_(torch.from_numpy(weight))

    def states(self, tokens: Tensor, rotation: Tensor, attend: Attend) -> Tensor:
        """tokens [n], and LlamaShape.rotation of their positions -> [n, hidden size].

        The states stay in fp32 under any precision, because a few of them grow very large.
        """
        states: Tensor = self.embedding(tokens).float()
        for block in self.blocks:
            states = block(states, rotation, attend)
        return states

    def logits(self, states: Tensor) -> Tensor:
        logits: Tensor = self.head(self.norm(states))
        return logits

    def log_probs(self, states: Tensor) -> Tensor:
        return F.log_softmax(self.logits(states), -1, dtype=torch.float32)
