"""int8 layers whose result for a row depends on no other row, and on no CPU feature.

Inputs get one fixed scale, where dynamic quantisation would take it from the whole batch. Without
VNNI, x86 adds two neighbouring u8 x s8 products in 16 bits, so each pair of weights is kept small
enough that this sum cannot saturate.
"""

from typing import Any

import torch
from torch import Tensor, nn

from export.calibration import Inputs

ZERO_POINT = 128
LIMIT = 127
BLOCK = 32


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, inputs: Inputs) -> None:
        super().__init__()
        # Recurrent outputs and attention's sums lie in [-1, 1]. Other inputs get a margin over what was seen.
        reach = 1.0 if inputs.largest <= 1 else 1.1 * inputs.largest
        integers, scales = round_weights(weight.detach(), torch.as_tensor(inputs.moments))
        self.input_scale = reach / LIMIT
        self.integers, self.scales = nn.Buffer(integers), nn.Buffer(scales)
        self.bias = nn.Buffer(torch.zeros(len(weight)) if bias is None else bias.detach())

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = _Product.apply(inputs, self.input_scale, self.integers, self.scales, self.bias)
        return outputs


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        _: Any, inputs: Tensor, scale: float, integers: Tensor, scales: Tensor, bias: Tensor
    ) -> Tensor:
        return (inputs / scale).round().clamp(-ZERO_POINT, LIMIT) @ integers.float() * (scale * scales) + bias

    @staticmethod
    def symbolic(graph: Any, inputs: Any, step: float, integers: Any, scales: Any, bias: Any) -> Any:
        scale = graph.op("Constant", value_t=torch.tensor(step))
        zero = graph.op("Constant", value_t=torch.tensor(ZERO_POINT, dtype=torch.uint8))
        weight_zero = graph.op("Constant", value_t=torch.tensor(0, dtype=torch.int8))
        rounded = graph.op("QuantizeLinear", inputs, scale, zero)
        node = graph.op(
            "com.microsoft::MatMulIntegerToFloat", rounded, integers, scale, scales, zero, weight_zero, bias
        )
        leading = [None] * (inputs.type().dim() - 1)
        return node.setType(inputs.type().with_sizes([*leading, bias.type().sizes()[0]]))


class Int8Embedding(nn.Module):
    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.scales = nn.Buffer(table.detach().abs().amax(1, keepdim=True).clamp(min=1e-8) / LIMIT)
        self.integers = nn.Buffer((table.detach() / self.scales).round().to(torch.int8))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.integers[tokens].float() * self.scales[tokens]


def round_weights(weight: Tensor, moments: Tensor) -> tuple[Tensor, Tensor]:
    """weight [outputs, inputs] -> integers [inputs, outputs] and scales [outputs].

    Each input's rounding error is made up for by the inputs not yet rounded, as far as they move
    with it (the GPTQ method of Frantar et al., 2023).
    """
    size = weight.shape[1]
    pair_sums = weight[:, : size - 1 : 2] + weight[:, 1::2]
    scales = torch.cat([weight, pair_sums], 1).abs().amax(1).clamp(min=1e-8) / LIMIT
    damped = moments.double() + (0.01 * moments.diagonal().mean() + 1e-8) * torch.eye(size)
    spread = torch.linalg.cholesky(torch.linalg.inv(damped), upper=True)
    spread = (spread / spread.diagonal()[:, None]).float()
    rest = (weight / scales[:, None]).T.contiguous()
    for start in range(0, size, BLOCK):
        end = min(start + BLOCK, size)
        errors = torch.empty_like(rest[start:end])
        for row in range(start, end):
            rounded = rest[row].round().clamp(-LIMIT, LIMIT)
            if row % 2:
                rounded = rounded.clamp(-LIMIT - rest[row - 1], LIMIT - rest[row - 1])
            errors[row - start] = rest[row] - rounded
            rest[row] = rounded
            rest[row + 1 : end].addr_(spread[row, row + 1 : end], errors[row - start], alpha=-1)
        rest[end:].addmm_(spread[start:end, end:].T, errors, alpha=-1)
    return rest.to(torch.int8), scales
