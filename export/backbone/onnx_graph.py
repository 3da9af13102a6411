"""A backbone's ONNX graph. It is traced from the network's sizes alone, and points into its data file."""

from typing import Any

import onnx
import torch
from torch import Tensor

from export.backbone.data import LIMIT, Places, place_of
from export.backbone.int8 import Int8Layer, int8_llama
from export.onnx_graphs import convert
from model_core.backbone.feeding import OUTPUTS, Inputs
from model_core.backbone.shape import LlamaShape
from model_core.bundle import weights_file
from model_core.network.llama import Llama
from model_core.torch_runtime.backbone import StepGraph

ZERO_POINT = 128
VARIABLE_AXES = {"slots": (0, 2), "bias": (0, 2, 3), "target_ids": (0, 1)}


class Int8Linear(Int8Layer):
    def forward(self, inputs: Tensor) -> Tensor:
        turned = self.turn(inputs)
        steps = turned.abs().amax(1, keepdim=True) / LIMIT
        outputs: Tensor = _Product.apply(turned / steps, steps, self.integers.T, self.scales)
        return outputs


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, inputs: Tensor, steps: Tensor, integers: Tensor, scales: Tensor) -> Tensor:
        """The trace needs only a tensor of the right shape."""
        return steps * scales

    @staticmethod
    def symbolic(graph: Any, inputs: Any, steps: Any, integers: Any, scales: Any) -> Any:
        """The weights become unsigned on loading. Without VNNI, x86's u8 x s8 products could saturate."""
        zero = graph.op("Constant", value_t=torch.tensor(ZERO_POINT, dtype=torch.uint8))
        rounded = graph.op("QuantizeLinear", inputs, graph.op("Constant", value_t=torch.tensor(1.0)), zero)
        unsigned = graph.op("BitwiseXor", graph.op("Cast", integers, to_i=onnx.TensorProto.UINT8), zero)
        node = graph.op("com.microsoft::MatMulIntegerToFloat", rounded, unsigned, steps, scales, zero, zero)
        return node.setType(scales.type().with_sizes([None, scales.type().sizes()[0]]))


def onnx_graph(shape: LlamaShape, vocabulary: int, precision: str, places: Places) -> bytes:
    llama = int8_llama(shape, vocabulary, Int8Linear) if precision == "int8" else Llama(shape, vocabulary)
    graph, caches = StepGraph(llama), [f"cache_{part}" for part in range(2 * shape.layers)]
    axes = {name: VARIABLE_AXES.get(name, (0,)) for name in Inputs._fields} | dict.fromkeys(caches, (0, 2))
    outputs = [*OUTPUTS, *(f"new_{name}" for name in caches)]
    model = convert(
        graph,
        graph.example_inputs(),
        axes,
        outputs,
        export_params=False,
        keep_initializers_as_inputs=True,
        do_constant_folding=False,
    )
    _point_at(model.graph, len(axes), places, weights_file(precision))
    return bytes(model.SerializeToString())


def _point_at(graph: onnx.GraphProto, inputs: int, places: Places, file: str) -> None:
    """The weights were traced as further inputs. Make them initializers, with their data in the file."""
    for weight in graph.input[inputs:]:
        kind = weight.type.tensor_type
        offset, length = place_of(weight.name, places)
        tensor = graph.initializer.add(name=weight.name, data_type=kind.elem_type, data_location="EXTERNAL")
        tensor.dims.extend(dimension.dim_value for dimension in kind.shape.dim)
        for key, value in {"location": file, "offset": offset, "length": length}.items():
            tensor.external_data.add(key=key, value=str(value))
    del graph.input[inputs:]
