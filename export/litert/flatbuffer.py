"""LiteRT graphs under construction, and their file format. Tensors are known by their numbers."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from export.backbone.data import ALIGNMENT

TYPES = {
    "float32": schema.TensorType.FLOAT32,
    "int32": schema.TensorType.INT32,
    "int8": schema.TensorType.INT8,
}


class Model:
    """Graphs that share their weights."""

    def __init__(self) -> None:
        self.graphs: list[Any] = []
        self.signatures: list[Any] = []
        self.codes: list[int] = []
        self._buffers: list[Any] = [schema.BufferT()]
        self._numbers: dict[bytes | tuple[int, int], int] = {}

    def buffer(self, content: bytes | tuple[int, int]) -> int:
        """Of some bytes, or of an offset and a length in the data that will follow the model."""
        if content not in self._numbers:
            self._numbers[content] = len(self._buffers)
            self._buffers.append(schema.BufferT())
            if isinstance(content, bytes):
                self._buffers[-1].data = np.frombuffer(content, np.uint8)
        return self._numbers[content]

    def serialise(self) -> bytes:
        model = schema.ModelT()
        model.version, model.buffers = 3, self._buffers
        model.subgraphs, model.signatureDefs = self.graphs, self.signatures
        model.operatorCodes = [schema.OperatorCodeT() for _ in self.codes]
        for entry, code in zip(model.operatorCodes, self.codes, strict=True):
            entry.builtinCode, entry.deprecatedBuiltinCode = code, min(code, 127)
            entry.version = 2 if code == schema.BuiltinOperator.BROADCAST_TO else 1  # it has no first
        return self._pack(model, len(self._pack(model, ALIGNMENT)))

    def _pack(self, model: Any, data_start: int) -> bytes:
        for content, number in self._numbers.items():
            if isinstance(content, tuple):
                self._buffers[number].offset, self._buffers[number].size = data_start + content[0], content[1]
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        packed = bytes(builder.Output())
        return packed + bytes(-len(packed) % ALIGNMENT)


class Graph:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._constants: dict[bytes, int] = {}

    def tensor(self, shape: Sequence[int], kind: str = "float32") -> int:
        tensor = schema.TensorT()
        tensor.name, tensor.shape, tensor.type = str(len(self._tensors)), list(shape), TYPES[kind]
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def shape(self, tensor: int) -> list[int]:
        return list(self._tensors[tensor].shape)

    def constant(self, values: Sequence[int] | float) -> int:
        """A list of whole numbers, or one real number."""
        array = np.array(values, np.int32 if isinstance(values, Sequence) else np.float32)
        if (key := array.dtype.char.encode() + array.tobytes()) not in self._constants:
            self._constants[key] = self.weight(array)
        return self._constants[key]

    def weight(self, array: np.ndarray) -> int:
        tensor = self.tensor(array.shape, array.dtype.name)
        self._tensors[tensor].buffer = self._model.buffer(array.tobytes())
        return tensor

    def stored(self, shape: Sequence[int], kind: str, offset: int, length: int) -> int:
        """A tensor that lies in the data that follows the graph."""
        tensor = self.tensor(shape, kind)
        self._tensors[tensor].buffer = self._model.buffer((offset, length))
        return tensor

    def second_output(self, kind: str) -> int:
        """Of the last operator, in the shape of its first."""
        outputs = self._operators[-1].outputs
        outputs.append(self.tensor(self.shape(outputs[0]), kind))
        return len(self._tensors) - 1

    def scale(self, tensor: int, scales: np.ndarray) -> None:
        """Each row of an int8 tensor stands for that row times its scale."""
        quantization: Any = schema.QuantizationParametersT()
        self._tensors[tensor].quantization = quantization
        quantization.scale, quantization.zeroPoint = scales, np.zeros(len(scales), np.int64)

    def add(
        self,
        name: str,
        inputs: list[int],
        shape: Sequence[int],
        options: str = "",
        kind: str = "float32",
        **settings: object,
    ) -> int:
        """An operator and its options, both by their names in the schema. Returns its output."""
        if (code := getattr(schema.BuiltinOperator, name)) not in (codes := self._model.codes):
            codes.append(code)
        operator, output = schema.OperatorT(), self.tensor(shape, kind)
        operator.opcodeIndex, operator.inputs, operator.outputs = codes.index(code), inputs, [output]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")()
            vars(operator.builtinOptions).update(settings)
        self._operators.append(operator)
        return output

    def finish(self, inputs: list[int], outputs: list[int]) -> None:
        graph, signature = schema.SubGraphT(), schema.SignatureDefT()
        graph.tensors, graph.operators = self._tensors, self._operators
        graph.inputs, graph.outputs = inputs, outputs
        signature.subgraphIndex = len(self._model.graphs)
        signature.signatureKey = str(signature.subgraphIndex)
        signature.inputs, signature.outputs = _named(inputs), _named(outputs)
        self._model.graphs.append(graph)
        self._model.signatures.append(signature)


def _named(tensors: list[int]) -> list[Any]:
    """LiteRT orders them by name."""
    entries = [schema.TensorMapT() for _ in tensors]
    for place, (entry, tensor) in enumerate(zip(entries, tensors, strict=True)):
        entry.name, entry.tensorIndex = f"{place:04}", tensor
    return entries
