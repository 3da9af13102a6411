"""A backbone's graph on ONNX Runtime."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from model_core.backbone.feeding import OUTPUTS, Inputs
from model_core.bundle import onnx_file, require_files, weights_file
from model_core.runtime.sessions import open_session, session_options


class OnnxBackend:
    """The cache is a NumPy array, bound as both input and output. On CUDA it travels with every step."""

    name, length_step = "onnx", 64

    def __init__(self, folder: Path, precision: str, threads: int, device: str = "cpu") -> None:
        self.device, self.precision = device, precision
        graph, weights = require_files(folder, [onnx_file("step", precision), weights_file(precision)])
        options = session_options(threads, spins=True)
        # Read, not mapped: a file that is overwritten must not change a model that is running.
        data = np.fromfile(weights, np.uint8)
        options.add_external_initializers_from_files_in_memory([weights.name], [data], [len(data)])
        options.enable_mem_pattern = False  # it would keep a plan for every shape
        self._session = open_session(graph, options, device)
        self._binding, self._lock = lru_cache(16)(self._bind), threading.Lock()

    def zeros(self, shape: Sequence[int]) -> Any:
        return np.zeros(shape, np.float32)

    def step(self, inputs: Inputs, cache: Any) -> Sequence[Any]:
        with self._lock:
            # On CUDA, binding an input copies it, so a binding cannot be used again.
            bind = self._binding if self.device == "cpu" else self._bind
            binding = bind(cache.ctypes.data, cache.shape, cache.strides[0])
            for name, array in zip(Inputs._fields, inputs, strict=True):
                binding.bind_cpu_input(name, array)
            for name in OUTPUTS:
                binding.bind_output(name)
            self._session.run_with_iobinding(binding)
            outputs = binding.get_outputs_as_ortvaluevector()
            return [outputs[place].numpy().copy() for place in range(len(OUTPUTS))]

    def _bind(self, address: int, shape: tuple[int, ...], stride: int) -> Any:
        binding = self._session.io_binding()
        for name in OUTPUTS:
            binding.bind_output(name)
        for part in range(shape[0]):
            buffer = ("cpu", 0, np.float32, shape[1:], address + part * stride)
            binding.bind_input(f"cache_{part}", *buffer)
            binding.bind_output(f"new_cache_{part}", *buffer)
        return binding
