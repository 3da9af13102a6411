"""The four graphs as ONNX files."""

import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from export.rnn_layer import PLACEHOLDER, CellLayer, scan_node
from model_core.bundle import onnx_file
from model_core.runtime.signatures import CONTEXT, GRAPHS
from model_core.torch_runtime.graphs import Graphs, example_inputs
from model_core.torch_runtime.torchscript import tracing

OPSET = 18
VARIABLE_AXES = {
    **dict.fromkeys(("source", "tokens", "parents"), (0, 1)),
    **dict.fromkeys(
        ("persona", "noise", "slots", "rows", "beyond", "hidden", "vectors", "projected", "state"), (0,)
    ),
    **dict.fromkeys(("places", *CONTEXT[:3]), (0, 2)),
    "probes": (0, 1, 2),
}


class _Method(nn.Module):
    def __init__(self, owner: nn.Module, method: Callable[..., Any]) -> None:
        super().__init__()
        self.owner, self.method = owner, method

    def forward(self, *inputs: Tensor) -> Any:
        return self.method(*inputs)


def write_onnx(graphs: Graphs, folder: Path, precision: str) -> None:
    layers = [module for module in graphs.modules() if isinstance(module, CellLayer)]
    for name, example in example_inputs(graphs).items():
        model = _convert(
            _Method(graphs, getattr(graphs, name)), example, GRAPHS[name].inputs, GRAPHS[name].outputs
        )
        for node in model.graph.node:
            if node.op_type == PLACEHOLDER:
                _expand(node, next(layer for layer in layers if layer.number == node.attribute[0].i))
        onnx.save(model, folder / onnx_file(name, precision))


def _expand(node: onnx.NodeProto, layer: CellLayer) -> None:
    example = (torch.zeros(2, layer.cell.state_size), torch.zeros(2, layer.gates))
    body = _convert(_Method(layer, layer.step), example, ("state", "projected"), ("new_state", "output"))
    node.CopyFrom(scan_node(node, body.graph))


def _convert(
    module: nn.Module, example: tuple[Tensor, ...], inputs: Sequence[str], outputs: Sequence[str]
) -> onnx.ModelProto:
    return convert(
        module, example, {name: VARIABLE_AXES[name.removeprefix("other_")] for name in inputs}, outputs
    )


def convert(
    module: nn.Module,
    example: tuple[Tensor, ...],
    inputs: Mapping[str, Sequence[int]],
    outputs: Sequence[str],
    **options: Any,
) -> onnx.ModelProto:
    """`inputs` gives each input's name and its axes of variable size."""
    file: Any = io.BytesIO()
    with tracing():
        torch.onnx.export(
            module.eval(),
            example,
            file,
            dynamo=False,
            opset_version=OPSET,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: {axis: f"{name}_{axis}" for axis in axes} for name, axes in inputs.items()},
            **options,
        )
    model = onnx.load_from_string(file.getvalue())
    # The exporter copies some of the example's sizes into the outputs. ONNX Runtime infers them itself.
    for output in model.graph.output:
        for dimension in output.type.tensor_type.shape.dim:
            dimension.Clear()
    return model
