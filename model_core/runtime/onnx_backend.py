"""The recurrent network's graphs on ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from model_core.bundle import SMALL_GRAPH, onnx_file, require_files
from model_core.runtime.runtime import Ints
from model_core.runtime.sessions import open_session, session_options
from model_core.runtime.signatures import GRAPHS, Backend


class OnnxGraph:
    def __init__(self, path: Path, graph: str, threads: int, device: str = "cpu") -> None:
        self.session = open_session(path, session_options(threads, spins=graph == "step"), device)
        self.outputs = list(GRAPHS[graph].outputs)
        # Export drops an input that a model has no use for.
        self.places = {used.name: GRAPHS[graph].inputs.index(used.name) for used in self.session.get_inputs()}

    def run(self, inputs: Sequence[Any]) -> Sequence[Any]:
        feeds = {name: inputs[place] for name, place in self.places.items()}
        outputs: Sequence[Any] = self.session.run(self.outputs, feeds)
        return outputs


class OnnxBackend(Backend):
    """Keeps the state in NumPy arrays, which ONNX Runtime reads in place."""

    name = "onnx"
    length_step = 4
    """ONNX Runtime adds attention's terms this many at a time. Whole groups of padding then change no sum."""

    def __init__(self, folder: Path, precision: str, threads: int, device: str = "cpu") -> None:
        self.device, self.precision = device, precision
        paths = require_files(folder, [onnx_file(graph, precision) for graph in GRAPHS])
        # Threads slow a small model's graphs down. Its batches are shared among replicas instead.
        large = {path for path in paths if path.stat().st_size > SMALL_GRAPH}
        self._graphs = {
            graph: OnnxGraph(path, graph, threads if path in large else 1, device)
            for graph, path in zip(GRAPHS, paths, strict=True)
        }
        self.most_replicas = threads if device == "cpu" and not large else 1

    def run(self, graph: str, inputs: Sequence[Any]) -> Sequence[Any]:
        if graph == "step" and len(inputs[0]) == 1 < inputs[0].size:
            return self._step_beams_apart(*inputs)
        return self._graphs[graph].run(inputs)

    def _step_beams_apart(
        self, tokens: Ints, parents: Ints, top_k: Ints, targets: Ints, *state: Any
    ) -> Sequence[Any]:
        """ONNX Runtime would merge a lone request's attention products into one, which rounds otherwise."""
        context = [part.repeat(tokens.size, 0) for part in state[:-1]]
        inputs = tokens.T, parents.T, top_k, targets.swapaxes(0, 1), *context, state[-1]
        hidden, *fetched = self.run("step", inputs)
        return [hidden, *[part.swapaxes(0, 1) for part in fetched]]


class BoundOnnxBackend(OnnxBackend):
    """Keeps the state on the device, through IOBinding."""

    def run(self, graph: str, inputs: Sequence[Any]) -> Sequence[Any]:
        own, kept = self._graphs[graph], len(GRAPHS[graph].kept)
        binding = own.session.io_binding()
        for name, place in own.places.items():
            if isinstance(inputs[place], np.ndarray):
                binding.bind_cpu_input(name, inputs[place])
            else:
                binding.bind_ortvalue_input(name, inputs[place])
        for place, name in enumerate(own.outputs):
            binding.bind_output(name, self.device if place < kept else "cpu")
        own.session.run_with_iobinding(binding)
        outputs = binding.get_outputs()
        return [*outputs[:kept], *(output.numpy().copy() for output in outputs[kept:])]
