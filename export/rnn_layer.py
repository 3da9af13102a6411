"""The encoder's recurrence on the decoder's cell, because ONNX's own GRU and LSTM have no int8 form."""

from typing import Any

import onnx
import torch
from torch import Tensor, nn

from model_core.network.cell import GATES, Cell
from model_core.network.encoder import RnnLayer

PLACEHOLDER = "RnnLayer"


class CellLayer(nn.Module):
    """Computes what the given RnnLayer does. It exports as a placeholder, for `scan_node` to replace."""

    def __init__(self, layer: RnnLayer, number: int) -> None:
        super().__init__()
        rnn: Any = layer.rnn
        self.number, self.gates = number, GATES[layer.kind] * rnn.hidden_size
        self.input, self.cell = nn.Linear(rnn.input_size, self.gates), Cell(layer.kind, rnn.hidden_size)
        self.input.weight, self.input.bias = rnn.weight_ih_l0, rnn.bias_ih_l0
        self.cell.recurrent.weight, self.cell.recurrent.bias = rnn.weight_hh_l0, rnn.bias_hh_l0

    def step(self, state: Tensor, projected: Tensor) -> tuple[Tensor, Tensor]:
        output, state = self.cell(projected, state)
        return state, output

    def forward(self, inputs: Tensor) -> Tensor:
        state = torch.zeros(inputs.shape[0], self.cell.state_size)
        steps = self.input(inputs.transpose(0, 1))
        if torch.onnx.is_in_onnx_export():
            placeholder: Tensor = _Recurrence.apply(state, steps, self)
            return placeholder.transpose(0, 1)
        outputs = []
        for projected in steps:
            state, output = self.step(state, projected)
            outputs.append(output)
        return torch.stack(outputs, 1)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, state: Tensor, steps: Tensor, layer: CellLayer) -> Tensor:
        """The trace needs only a tensor of the right shape."""
        return steps[..., : layer.cell.size].clone()

    @staticmethod
    def symbolic(graph: Any, state: Any, steps: Any, layer: CellLayer) -> Any:
        node = graph.op(f"persona::{PLACEHOLDER}", state, steps, number_i=layer.number)
        return node.setType(steps.type().with_sizes([None, None, layer.cell.size]))


def scan_node(placeholder: onnx.NodeProto, step: onnx.GraphProto) -> onnx.NodeProto:
    """A Scan that runs the exported `CellLayer.step` along the first axis."""
    body = onnx.compose.add_prefix_graph(step, f"{placeholder.name}/")
    outputs = [f"{placeholder.name}/last", placeholder.output[0]]
    return onnx.helper.make_node(
        "Scan", placeholder.input, outputs, placeholder.name, body=body, num_scan_inputs=1
    )
