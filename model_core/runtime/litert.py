"""Running a graph on LiteRT, whose XNNPACK kernels are the quickest on a CPU for a few rows."""

import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.environment import Environment, LogSeverity
from ai_edge_litert.options import CpuOptions, Options
from ai_edge_litert.tensor_buffer import TensorBuffer
from cachetools import LRUCache

ALIGNMENT = 64
"""LiteRT uses an array in place only if it starts at a multiple of this. It may read as far past its end."""
MOST_UNUSED = 1 << 23  # values
VIEWS = 64
IN_MEMORY = ":memory"
_UNGREETED = threading.Lock()


def aligned_zeros(shape: Sequence[int], dtype: Any = np.float32) -> Any:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 2 * ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(shape)


class Slot:
    """The memory of one input or output. It serves many shapes, because new pages are slow to touch."""

    def __init__(self) -> None:
        self._memory: Any = ()
        self._views = LRUCache[tuple[int, ...], tuple[Any, TensorBuffer]](VIEWS)
        self.array: Any = None

    def hold(self, shape: tuple[int, ...], dtype: str) -> TensorBuffer:
        size = math.prod(shape)
        if not 0 <= len(self._memory) - size <= MOST_UNUSED:
            self._memory = aligned_zeros([size], dtype)
            self._views.clear()
        if (view := self._views.get(shape)) is None:
            array = self._memory[:size].reshape(shape)
            view = self._views[shape] = array, TensorBuffer.create_from_host_memory(array)
        self.array = view[0]
        return view[1]


class Program:
    """A graph and its buffers. Other shapes than the last cost a new binding."""

    def __init__(self, model: CompiledModel, number: int) -> None:
        self._model, self._number = model, number
        signature = model.get_signature_by_index(number)
        self._key = signature["key"]
        self._inputs = [Slot() for _ in signature["inputs"]]
        self._outputs = {name: Slot() for name in signature["outputs"]}
        self._buffers: list[Any] = [None] * len(self._inputs)
        self._bound: list[object] = []
        self._last: Sequence[Any] = ()

    def run(self, inputs: Sequence[Any], in_place: Any = ()) -> Sequence[Any]:
        """The outputs last until the next run. An array that is given again must not have changed.

        The rows of `in_place`, a part of some `aligned_zeros`, are further inputs, which are not copied.
        """
        place = len(in_place) and (in_place.ctypes.data, in_place.shape, in_place.strides)
        if self._bound != (key := [place, *[array.shape for array in inputs]]):
            moved, self._bound = self._bound[:1] != [place], []
            self._bind(inputs, in_place if moved else ())
            self._bound, self._last = key, [None] * len(inputs)
        for slot, given, last in zip(self._inputs, inputs, self._last, strict=False):
            if given is not last:
                slot.array[...] = given
        self._last = inputs
        self._model.run_by_index(self._number, self._buffers, self._results)
        return [slot.array for slot in self._outputs.values()]

    def _bind(self, inputs: Sequence[Any], in_place: Any) -> None:
        for number, array in enumerate([*inputs, *in_place]):
            self._model.resize_input_tensor(number, array.shape, self._number, strict=False)
            self._buffers[number] = (
                self._inputs[number].hold(array.shape, f"{array.dtype.kind}4")
                if number < len(inputs)
                else TensorBuffer.create_from_host_memory(array)
            )
        found = self._model.get_output_tensor_details(self._key)
        self._results = [
            slot.hold(tuple(found[name]["shape"]), found[name]["dtype"])
            for name, slot in self._outputs.items()
        ]


def load(data: bytes, threads: int) -> list[Program]:
    """A model's graphs. They share one packed copy of the weights, and only one may run at a time."""
    with _without_greeting():
        model = CompiledModel.from_buffer(
            data,
            environment=Environment.create(min_logger_severity=LogSeverity.ERROR),
            options=Options(cpu_options=CpuOptions(threads, xnnpack_weight_cache_path=IN_MEMORY)),
        )
    return [Program(model, number) for number in range(model.get_num_signatures())]


@contextmanager
def _without_greeting() -> Iterator[None]:
    """A process's first model announces XNNPACK on stderr, among our JSON logs. No setting stops that."""
    if not _UNGREETED.acquire(blocking=False):
        yield
        return
    with open(os.devnull, "wb") as nowhere, open(os.dup(2), "wb") as stderr:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
