"""Parts of a LiteRT graph that both kinds of model use."""

import math

import torch
from torch import Tensor

from model_core.runtime.likeliest import BLOCK


@torch.overrides.wrap_torch_function(lambda *tensors: tensors)
def int8_linear(inputs: Tensor, integers: Tensor, scales: Tensor, bias: Tensor | None = None) -> Tensor:
    """One call, which becomes one operator. Lowering needs only a tensor of the right shape."""
    return inputs.new_zeros(*inputs.shape[:-1], len(integers))


def chances_and_peaks(logits: Tensor) -> tuple[Tensor, Tensor]:
    """[rows, vocabulary] -> what model_core.runtime.likeliest takes."""
    chances, block = logits.softmax(-1), math.gcd(BLOCK, logits.shape[1])
    return chances, chances.reshape(-1, chances.shape[1] // block, block).amax(2)
