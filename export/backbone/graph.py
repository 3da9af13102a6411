"""A backbone's ONNX graph. It is traced from the network's sizes alone, and points into its data file."""

from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from export.backbone.data import LIMIT, fp32_arrays, hadamard, int8_arrays, write_data
from export.onnx_graphs import convert
from model_core.backbone.runtime import OUTPUTS, Inputs
from model_core.bundle import onnx_file, weights_file
from model_core.network.backbone import Backbone
from model_core.network.llama import Llama, LoraLinear
from model_core.torch_runtime.backbone import StepGraph

ZERO_POINT = 128
VARIABLE_AXES = {"rotation": (1,), "slots": (0, 2), "bias": (0, 2, 3), "target_ids": (0, 1)}


def _turn(values: Tensor, block: Tensor, size: int) -> Tensor:
    return (values.reshape(-1, int(block.shape[0])) @ block).reshape(-1, size)


class Int8Linear(nn.Module):
    """Each row of inputs gets a scale of its own, so its result depends on no other row."""

    def __init__(self, outputs: int, inputs: int) -> None:
        super().__init__()
        self.inputs, self.block = inputs, nn.Buffer(torch.from_numpy(hadamard(inputs)))
        self.integers = nn.Buffer(torch.zeros(inputs, outputs, dtype=torch.int8))
        self.scales = nn.Buffer(torch.zeros(outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        turned = _turn(inputs, self.block, self.inputs)
        steps = turned.abs().amax(1, keepdim=True) / LIMIT
        outputs: Tensor = _Product.apply(turned / steps, steps, self.integers, self.scales)
        return outputs


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, inputs: Tensor, steps: Tensor, integers: Tensor, scales: Tensor) -> Tensor:
        """The trace needs only a tensor of the right shape."""
        return steps * scales

    @staticmethod
    def symbolic(graph: Any, inputs: Any, steps: Any, integers: Any, scales: Any) -> Any:
        zero = graph.op("Constant", value_t=torch.tensor(ZERO_POINT, dtype=torch.uint8))
        rounded = graph.op("QuantizeLinear", inputs, graph.op("Constant", value_t=torch.tensor(1.0)), zero)
        node = graph.op("com.microsoft::MatMulIntegerToFloat", rounded, integers, steps, scales, zero)
        return node.setType(scales.type().with_sizes([None, scales.type().sizes()[0]]))


class Int8Embedding(nn.Module):
    def __init__(self, tokens: int, size: int) -> None:
        super().__init__()
        self.size, self.block = size, nn.Buffer(torch.from_numpy(hadamard(size)))
        self.integers = nn.Buffer(torch.zeros(tokens, size, dtype=torch.int8))
        self.scales = nn.Buffer(torch.zeros(tokens))

    def forward(self, tokens: Tensor) -> Tensor:
        """A Hadamard block is its own inverse."""
        return _turn(self.integers[tokens].float() * self.scales[tokens].unsqueeze(1), self.block, self.size)


def write_onnx(network: Backbone, folder: Path, precision: str) -> None:
    shape, vocabulary, weights = network.shape, len(network.spec.tokenizer), network.merged_weights()
    llama = Llama(shape, vocabulary)
    if precision == "int8":
        llama.embedding = Int8Embedding(vocabulary, shape.hidden_size)
        for name, module in list(llama.named_modules()):
            if isinstance(module, LoraLinear):
                llama.set_submodule(name, Int8Linear(*module.weight.shape))
    arrays = int8_arrays(weights) if precision == "int8" else fp32_arrays(weights, shape.tied)
    places = write_data(arrays, folder / weights_file(precision))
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
    (folder / onnx_file("step", precision)).write_bytes(model.SerializeToString())


def _point_at(graph: onnx.GraphProto, inputs: int, places: dict[str, tuple[int, int]], file: str) -> None:
    """The weights were traced as further inputs. Make them initializers, with their data in the file."""
    for weight in graph.input[inputs:]:
        kind, name = weight.type.tensor_type, weight.name.removeprefix("llama.")
        offset, length = places.get(name) or places[name.replace("head", "embedding")]
        tensor = graph.initializer.add(name=weight.name, data_type=kind.elem_type, data_location="EXTERNAL")
        tensor.dims.extend(dimension.dim_value for dimension in kind.shape.dim)
        for key, value in {"location": file, "offset": offset, "length": length}.items():
            tensor.external_data.add(key=key, value=str(value))
    del graph.input[inputs:]
