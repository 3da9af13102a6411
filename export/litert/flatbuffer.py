"""A LiteRT graph under construction, and its file format. Tensors are known by their numbers."""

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


class Graph:
    def __init__(self) -> None:
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._codes: list[int] = []
        self._buffers = [schema.BufferT()]
        self._constants: dict[bytes, int] = {}
        self._stored: list[tuple[Any, int]] = []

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
        self._buffer(tensor).data = np.frombuffer(array.tobytes(), np.uint8)
        return tensor

    def stored(self, shape: Sequence[int], kind: str, offset: int, length: int) -> int:
        """A tensor that lies in the data that follows the graph."""
        buffer = self._buffer(tensor := self.tensor(shape, kind))
        buffer.size = length
        self._stored.append((buffer, offset))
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

    def _buffer(self, tensor: int) -> Any:
        self._tensors[tensor].buffer = len(self._buffers)
        self._buffers.append(schema.BufferT())
        return self._buffers[-1]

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
        if (code := getattr(schema.BuiltinOperator, name)) not in self._codes:
            self._codes.append(code)
        operator, output = schema.OperatorT(), self.tensor(shape, kind)
        operator.opcodeIndex, operator.inputs, operator.outputs = self._codes.index(code), inputs, [output]
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            operator.builtinOptions = getattr(schema, f"{options}OptionsT")()
            vars(operator.builtinOptions).update(settings)
        self._operators.append(operator)
        return output

    def serialise(self, inputs: list[int], outputs: list[int]) -> bytes:
        """With the stored tensors' data appended, this is a model."""
        graph, model = schema.SubGraphT(), schema.ModelT()
        graph.tensors, graph.operators = self._tensors, self._operators
        graph.inputs, graph.outputs = inputs, outputs
        model.version, model.subgraphs, model.buffers = 3, [graph], self._buffers
        model.operatorCodes = [schema.OperatorCodeT() for _ in self._codes]
        for entry, code in zip(model.operatorCodes, self._codes, strict=True):
            entry.builtinCode, entry.deprecatedBuiltinCode = code, min(code, 127)
            entry.version = 2 if code == schema.BuiltinOperator.BROADCAST_TO else 1  # it has no first
        packed = self._pack(model, ALIGNMENT)
        return self._pack(model, len(packed)) if self._stored else packed

    def _pack(self, model: Any, data_start: int) -> bytes:
        for buffer, offset in self._stored:
            buffer.offset = data_start + offset
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        packed = bytes(builder.Output())
        return packed + bytes(-len(packed) % ALIGNMENT)
