"""Runs a module twice, on inputs of different sizes, and writes each torch call as LiteRT operators.

A size that differs between the runs is variable. Only the calls that our steps make have rules.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from export.litert.flatbuffer import Graph, Model

UNARY = {"sqrt": "SQRT", "exp": "EXP", "tanh": "TANH", "sigmoid": "LOGISTIC", "float": "CAST"}
BINARY = ("add", "sub", "mul", "div")
REDUCTIONS = {"sum": "SUM", "mean": "MEAN", "amax": "REDUCE_MAX", "amin": "REDUCE_MIN"}
RESHAPES = ("reshape", "view", "view_as", "squeeze", "flatten")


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


Examples = tuple[Sequence[Tensor], Sequence[Tensor]]


def lower(module: nn.Module, graphs: Sequence[Examples], places: Mapping[str, tuple[int, int]] = {}) -> bytes:
    """A model with a graph for each pair of examples.

    It holds its weights, except those with `places`: an offset and a length in data that follows it.
    """
    model, weights = Model(), module.state_dict(keep_vars=True)
    for examples in graphs:
        runs = []
        for inputs in examples:
            with torch.no_grad(), Recorder() as recorder:
                runs.append((module(*inputs), recorder.calls))
        (outputs, calls), (_, others) = runs
        lowering = Lowering(graph := Graph(model), *examples)
        for name, place in places.items():
            lowering.numbers[id(weights[name])] = graph.stored(
                weights[name].shape, _kind(weights[name]), *place
            )
        for call, other in zip(calls, others, strict=True):
            lowering.write(call, other.results[0].shape)
        graph.finish(*([lowering.numbers[id(tensor)] for tensor in each] for each in (examples[0], outputs)))
    return model.serialise()


def _kind(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.").replace("int64", "int32")


class Lowering:
    def __init__(self, graph: Graph, inputs: Sequence[Tensor], others: Sequence[Tensor]) -> None:
        self.graph = graph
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
        if call.name == "topk":
            written.append(self.graph.second_output("int32"))
        self.numbers.update(zip(map(id, call.results), written, strict=True))

    def _number(self, value: Tensor | float) -> int:
        if not isinstance(value, Tensor):
            return self.graph.constant(value)
        if id(value) not in self.numbers:
            self.numbers[id(value)] = self.graph.weight(value.detach().numpy().astype(_kind(value)))
        return self.numbers[id(value)]

    def _operate(self, call: Call, other_shape: Sequence[int]) -> int:
        add, shape, (first, *rest) = self.graph.add, call.results[0].shape, call.arguments
        if call.name == "cat":
            parts = list(map(self._number, first))
            return add("CONCATENATION", parts, shape, "Concatenation", axis=rest[0] % len(shape))
        given, sizes = self._number(first), tuple(zip(shape, other_shape, strict=True))
        match call.name, rest:
            case name, [] if name in UNARY:
                return add(UNARY[name], [given], shape)
            case "__rsub__", [number]:
                return add("SUB", [self._number(number), given], shape, "Sub")
            case name, [second] if name in BINARY:
                return add(name.upper(), [given, self._number(second)], shape, name.title())
            case name, [axis, *_] if name in REDUCTIONS:
                return self._reduce(REDUCTIONS[name], given, axis, len(shape) == first.ndim)
            case name, _ if name in RESHAPES:
                return add("RESHAPE", [given, self._shape(sizes)], shape, kind=_kind(first))
            case "unsqueeze", [axis]:
                return add("EXPAND_DIMS", [given, self.graph.constant([axis])], shape, kind=_kind(first))
            case "expand", _:
                return add("BROADCAST_TO", [given, self._read_shape(sizes)], shape)
            case "pow", [2]:
                return add("MUL", [given, given], shape, "Mul")
            case "silu", []:
                return add("MUL", [given, add("LOGISTIC", [given], shape)], shape, "Mul")
            case "softmax", [-1] if shape[-1] == other_shape[-1]:
                return add("SOFTMAX", [given], shape, "Softmax", beta=1.0)
            case "softmax", [-1]:
                return self._softmax(given, sizes[-1])
            case "log_softmax", [-1]:
                return self._log_softmax(given)
            case "topk", [_]:
                return add("TOPK_V2", [given, self._size(sizes[-1])], shape)
            case "embedding", [table, *_]:
                return add("GATHER", [self._number(table), given], shape, "Gather")
            case ("index_select", [0, rows]) | ("__getitem__", [Tensor() as rows]):
                return add("GATHER", [given, self._number(rows)], shape, "Gather", _kind(first))
            case "transpose", [one, two] if one == len(shape) - 2:
                self._flipped[id(call.results[0])] = given
                return -1
            case "transpose", [one, two]:
                return self._transpose(given, one, two)
            case "matmul", [second] if shape[-1] == other_shape[-1] == 1:  # a product would pad it to 32
                row = self._transpose(self._number(second), len(shape) - 2, len(shape) - 1)
                return self._reduce("SUM", add("MUL", [given, row], first.shape, "Mul"), -1, True)
            case "matmul", [second]:
                parts = [given, self._flipped.get(id(second), self._number(second))]
                return add("BATCH_MATMUL", parts, shape, "BatchMatMul", adjY=id(second) in self._flipped)
            case "int8_linear", [weight, scales, *bias]:
                self.graph.scale(self._number(weight), scales.numpy())
                return self._linear(given, shape, weight, *bias)
            case "linear", _:
                return self._linear(given, shape, *rest)
        raise NotImplementedError(f"LiteRT has no rule for {call.name}.")

    def _transpose(self, given: int, one: int, two: int) -> int:
        shape = self.graph.shape(given)
        order = [{one: two, two: one}.get(axis, axis) for axis in range(len(shape))]
        return self.graph.add(
            "TRANSPOSE", [given, self.graph.constant(order)], [shape[axis] for axis in order]
        )

    def _linear(self, given: int, shape: Sequence[int], weight: Tensor, bias: Tensor | None = None) -> int:
        parts = [given, self._number(weight), -1 if bias is None else self._number(bias)]
        return self.graph.add(
            "FULLY_CONNECTED", parts, shape, "FullyConnected", asymmetricQuantizeInputs=True, keepNumDims=True
        )

    def _reduce(self, name: str, given: int, axis: int, keep: bool) -> int:
        shape = self.graph.shape(given)
        axis %= len(shape)
        shape[axis : axis + 1] = [1] * keep
        return self.graph.add(name, [given, self.graph.constant([axis])], shape, "Reducer", keepDims=keep)

    def _shifted(self, given: int) -> int:
        peak = self._reduce("REDUCE_MAX", given, -1, True)
        return self.graph.add("SUB", [given, peak], self.graph.shape(given), "Sub")

    def _log_softmax(self, given: int) -> int:
        """LiteRT's own is not vectorised."""
        add, shape, shifted = self.graph.add, self.graph.shape(given), self._shifted(given)
        sums = self._reduce("SUM", add("EXP", [shifted], shape), -1, True)
        return add("SUB", [shifted, add("LOG", [sums], self.graph.shape(sums))], shape, "Sub")

    def _softmax(self, given: int, size: tuple[int, int]) -> int:
        """The sum is a matrix product, which adds in order. LiteRT's own sum would change with padding."""
        add, shape = self.graph.add, self.graph.shape(given)
        weights, column = add("EXP", [self._shifted(given)], shape), self._read_shape((size, (1, 1)))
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
