"""A backbone's int8 graph on LiteRT, whose XNNPACK kernels are the quickest on a CPU for a few rows."""

import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.environment import Environment, LogSeverity
from ai_edge_litert.options import CpuOptions, Options
from ai_edge_litert.tensor_buffer import TensorBuffer

from model_core.backbone.runtime import Inputs
from model_core.bundle import LITERT, require_files, weights_file
from model_core.runtime.runtime import Floats, Ints

BLOCK = 64
"""The graph gives the largest probability of each run of at most this many tokens."""
ALIGNMENT = 64
"""LiteRT uses an array in place only if it starts at a multiple of this. It may read as far past its end."""
TINY = np.finfo(np.float32).tiny
_UNGREETED = threading.Lock()


class LiteRtBackend:
    name, device, precision = "litert", "cpu", "int8"
    length_step = 16

    def __init__(self, folder: Path, vocabulary: int, threads: int) -> None:
        files = require_files(folder, [LITERT, weights_file("int8")])
        # Read, not mapped: a file that is overwritten must not change a model that is running.
        self._data = b"".join(path.read_bytes() for path in files)
        with _without_greeting():
            self._model = CompiledModel.from_buffer(
                self._data,
                environment=Environment.create(min_logger_severity=LogSeverity.ERROR),
                options=Options(cpu_options=CpuOptions(num_threads=threads)),
            )
        self._vocabulary, self._lock = vocabulary, threading.Lock()
        self._bound: object = None

    def zeros(self, shape: Sequence[int], dtype: Any = np.float32) -> Any:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        memory = np.zeros(size + 2 * ALIGNMENT, np.uint8)
        return memory[-memory.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(shape)

    def step(self, inputs: Inputs, cache: Any) -> Sequence[Any]:
        (rows, _, n, _), scored = inputs.slots.shape, len(inputs.scored)
        given = (
            inputs.tokens.reshape(rows, n),
            inputs.rotation,
            _new_places_last(inputs.bias, inputs.slots[:, :1, None, :, 2]),
            inputs.scored if scored else np.zeros(1, np.int64),
        )
        with self._lock:
            if self._bound != (key := (cache.ctypes.data, cache.shape, cache.strides, n, scored)):
                self._bound = None
                self._bind(given, cache)
                self._bound = key
            for own, array in zip(self._inputs, given, strict=True):
                own[...] = array
            self._model.run_by_index(0, *self._buffers)
            chances, peaks, new = self._outputs
            cache[:, *np.moveaxis(inputs.slots, 3, 0)] = new.reshape(len(cache), rows, *new.shape[1:])
            best = _best(chances[:scored], peaks[:scored], len(inputs.top_k))
            own = np.arange(scored)[:, None]
            return [best, *(np.log(chances[own, ids] + TINY) for ids in (best, inputs.target_ids))]

    def _bind(self, given: Sequence[Any], cache: Any) -> None:
        (rows, n), scored = given[0].shape, len(given[-1])
        parts, _, heads, _, size = cache.shape
        blocks = self._vocabulary // math.gcd(BLOCK, self._vocabulary)
        shapes = (scored, self._vocabulary), (scored, blocks), (parts * rows, heads, n, size)
        self._inputs = [self.zeros(part.shape, f"{part.dtype.kind}4") for part in given]
        self._outputs = list(map(self.zeros, shapes))
        inputs = [*self._inputs, *cache]
        for number, array in enumerate(inputs):
            self._model.resize_input_tensor(number, array.shape, strict=False)
        self._buffers = [
            list(map(TensorBuffer.create_from_host_memory, each)) for each in (inputs, self._outputs)
        ]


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


def _new_places_last(bias: Floats, places: Ints) -> Floats:
    """The graph sees the new tokens after the whole cache, rather than at their places in it."""
    moved = np.concatenate([bias, np.take_along_axis(bias, places, 3)], 3)
    np.put_along_axis(moved, places, -np.inf, 3)
    return moved


def _best(chances: Floats, peaks: Floats, k: int) -> Ints:
    """The k best tokens are all in the k blocks with the highest peaks."""
    count, blocks = peaks.shape
    size, taken, rows = chances.shape[1] // blocks, min(k, blocks), np.arange(count)[:, None]
    chosen = np.argpartition(-peaks, taken - 1)[:, :taken]
    values = -chances.reshape(count, blocks, size)[rows, chosen].reshape(count, taken * size)
    places = np.argpartition(values, k - 1)[:, :k]
    places = places[rows, values[rows, places].argsort()]
    best: Ints = chosen[rows, places // size] * size + places % size
    return best
