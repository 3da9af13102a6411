"""Runs a module twice, on inputs of different sizes, and writes each torch call as LiteRT operators.

A size that differs between the runs is variable. Only the calls that a backbone makes have rules.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from export.litert.flatbuffer import Graph

BINARY = ("add", "mul", "div")
REDUCTIONS = {"sum": "SUM", "mean": "MEAN", "amax": "REDUCE_MAX"}
RESHAPES = ("reshape", "view", "view_as", "unsqueeze")


class Call(NamedTuple):
    name: str
    arguments: Sequence[Any]
    results: Sequence[Tensor]


class Recorder(TorchFunctionMode):
    def __init__(self) -> None:
        self.calls: list[Call] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        results = result if isinstance(result, tuple) else (result,)
        if results and isinstance(results[0], Tensor) and result is not args[0]:
            axis = [kwargs["dim"]] if "dim" in (kwargs or {}) else []
            self.calls.append(Call(func.__name__, (*args, *axis), results))
        return result


def lower(
    module: nn.Module, examples: Sequence[Sequence[Tensor]], places: Mapping[str, tuple[int, int]]
) -> bytes:
    """`places` has each weight's offset and length in the data that will follow the graph."""
    runs = []
    for inputs in examples:
        with torch.no_grad(), Recorder() as recorder:
            runs.append((module(*inputs), recorder.calls))
    (outputs, calls), (_, others) = runs
    lowering = Lowering(*examples)
    for name, weight in module.state_dict(keep_vars=True).items():
        lowering.numbers[id(weight)] = lowering.graph.stored(weight.shape, _kind(weight), *places[name])
    for call, other in zip(calls, others, strict=True):
        lowering.write(call, other.results[0].shape)
    return lowering.graph.serialise(
        *([lowering.numbers[id(t)] for t in each] for each in (examples[0], outputs))
    )


def _kind(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


class Lowering:
    def __init__(self, inputs: Sequence[Tensor], others: Sequence[Tensor]) -> None:
        self.graph = graph = Graph()
        self.numbers = {id(tensor): graph.tensor(tensor.shape, _kind(tensor)) for tensor in inputs}
        self._axes = {
            sizes: (self.numbers[id(tensor)], axis)
            for tensor, other in zip(inputs[::-1], others[::-1], strict=True)
            for axis, sizes in enumerate(zip(tensor.shape, other.shape, strict=True))
        }
        self._shapes: dict[tuple[tuple[int, int], ...], int] = {}
        self._ones: dict[int, int] = {}
        self._flipped: dict[int, int] = {}  # transposed matrices, which a product reads as they were

    def write(self, call: Call, other_shape: Sequence[int]) -> None:
        written = self._split(call) if call.name == "split" else [self._operate(call, other_shape)]
        self.numbers.update(zip(map(id, call.results), written, strict=True))

    def _number(self, value: Tensor | float) -> int:
        return self.numbers[id(value)] if isinstance(value, Tensor) else self.graph.constant(value)

    def _operate(self, call: Call, other_shape: Sequence[int]) -> int:
        add, shape, (first, *rest) = self.graph.add, call.results[0].shape, call.arguments
        if call.name == "cat":
            parts = list(map(self._number, first))
            return add("CONCATENATION", parts, shape, "Concatenation", axis=rest[0] % len(shape))
        given, sizes = self._number(first), tuple(zip(shape, other_shape, strict=True))
        match call.name, rest:
            case "sqrt", []:
                return add("SQRT", [given], shape)
            case name, [second] if name in BINARY:
                return add(name.upper(), [given, self._number(second)], shape, name.title())
            case name, [axis] if name in REDUCTIONS:
                return self._reduce(REDUCTIONS[name], given, axis, len(shape) == first.ndim)
            case name, _ if name in RESHAPES:
                return add("RESHAPE", [given, self._shape(sizes)], shape, kind=_kind(first))
            case "pow", [2]:
                return add("MUL", [given, given], shape, "Mul")
            case "silu", []:
                return add("MUL", [given, add("LOGISTIC", [given], shape)], shape, "Mul")
            case "softmax", [-1] if shape[-1] == other_shape[-1]:
                return add("SOFTMAX", [given], shape, "Softmax", beta=1.0)
            case "softmax", [-1]:
                return self._softmax(given, sizes[-1])
            case "float", []:
                return add("CAST", [given], shape)
            case "index_select", [0, rows]:
                return add("GATHER", [given, self._number(rows)], shape, "Gather", _kind(first))
            case "transpose", [one, two] if one == len(shape) - 2:
                self._flipped[id(call.results[0])] = given
                return -1
            case "transpose", [one, two]:
                order = [{one: two, two: one}.get(axis, axis) for axis in range(len(shape))]
                return add("TRANSPOSE", [given, self.graph.constant(order)], shape)
            case "matmul", [second]:
                parts = [given, self._flipped.get(id(second), self._number(second))]
                return add("BATCH_MATMUL", parts, shape, "BatchMatMul", adjY=id(second) in self._flipped)
            case "linear" | "int8_linear", [weight, *scales]:
                if scales:
                    self.graph.scale(self._number(weight), scales[0].numpy())
                parts = [given, self._number(weight), -1]
                return add("FULLY_CONNECTED", parts, shape, "FullyConnected", asymmetricQuantizeInputs=True)
        raise NotImplementedError(f"LiteRT has no rule for {call.name}.")

    def _reduce(self, name: str, given: int, axis: int, keep: bool) -> int:
        shape = self.graph.shape(given)
        axis %= len(shape)
        shape[axis : axis + 1] = [1] * keep
        return self.graph.add(name, [given, self.graph.constant([axis])], shape, "Reducer", keepDims=keep)

    def _softmax(self, given: int, size: tuple[int, int]) -> int:
        """The sum is a matrix product, which adds in order. LiteRT's own sum would change with padding."""
        add, shape = self.graph.add, self.graph.shape(given)
        shifted = add("SUB", [given, self._reduce("REDUCE_MAX", given, -1, True)], shape, "Sub")
        weights, column = add("EXP", [shifted], shape), self._read_shape((size, (1, 1)))
        if column not in self._ones:
            self._ones[column] = add("FILL", [column, self.graph.constant(1.0)], [size[0], 1])
        sums = add("BATCH_MATMUL", [weights, self._ones[column]], [*shape[:-1], 1], "BatchMatMul")
        return add("DIV", [weights, sums], shape, "Div")

    def _split(self, call: Call) -> list[int]:
        tensor, sizes, axis = call.arguments
        axes, axis = range(tensor.ndim), axis % tensor.ndim
        steps, whole = self.graph.constant([1] * len(axes)), sum(1 << each for each in axes if each != axis)
        parts = []
        for ends, part in zip(pairwise(accumulate(sizes, initial=0)), call.results, strict=True):
            bounds = (self.graph.constant([end * (each == axis) for each in axes]) for end in ends)
            inputs = [self._number(tensor), *bounds, steps]
            parts.append(self.graph.add("STRIDED_SLICE", inputs, part.shape, "StridedSlice", endMask=whole))
        return parts

    def _shape(self, sizes: tuple[tuple[int, int], ...]) -> int:
        """XNNPACK works out one variable size itself. Others are read off the inputs when those change."""
        if sum(one != two for one, two in sizes) > 1:
            return self._read_shape(sizes)
        return self.graph.constant([one if one == two else -1 for one, two in sizes])

    def _read_shape(self, sizes: tuple[tuple[int, int], ...]) -> int:
        if sizes not in self._shapes:
            parts = list(map(self._size, sizes))
            self._shapes[sizes] = self.graph.add(
                "CONCATENATION", parts, [len(parts)], "Concatenation", "int32"
            )
        return self._shapes[sizes]

    def _size(self, sizes: tuple[int, int]) -> int:
        if sizes[0] == sizes[1]:
            return self.graph.constant(sizes[:1])
        (tensor, axis), add = self._axes[sizes], self.graph.add
        shape = add("SHAPE", [tensor], [len(self.graph.shape(tensor))], "Shape", "int32", outType=2)
        return add("GATHER", [shape, self.graph.constant([axis])], [1], "Gather", "int32")
