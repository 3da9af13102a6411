"""The recurrent network's graphs on ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from model_core.bundle import onnx_file, require_files
from model_core.runtime.runtime import Ints
from model_core.runtime.sessions import open_session, session_options
from model_core.runtime.signatures import GRAPHS

SMALL_GRAPH = 4 << 20  # bytes
SMALL_GRAPH_THREADS = 4
MANY_ROWS = 32


class OnnxBackend:
    """Keeps the state in NumPy arrays, which ONNX Runtime reads in place."""

    name = "onnx"

    def __init__(self, folder: Path, precision: str, threads: int, device: str = "cpu") -> None:
        self.device, self.precision = device, precision
        paths = dict(
            zip(GRAPHS, require_files(folder, [onnx_file(graph, precision) for graph in GRAPHS]), strict=True)
        )
        large = {graph: path.stat().st_size > SMALL_GRAPH for graph, path in paths.items()}
        self._sessions = {
            graph: self._open(paths[graph], graph, threads if large[graph] else 1) for graph in GRAPHS
        }
        # Threads slow a small model's step down, unless it has many rows.
        self._wide_step = self._sessions["step"]
        if threads > 1 and device == "cpu" and not large["step"]:
            self._wide_step = self._open(paths["step"], "step", min(threads, SMALL_GRAPH_THREADS))
        self._outputs = {graph: list(signature.outputs) for graph, signature in GRAPHS.items()}
        # Export drops an input that a model has no use for.
        self._inputs = {
            graph: [(used.name, GRAPHS[graph].inputs.index(used.name)) for used in session.get_inputs()]
            for graph, session in self._sessions.items()
        }

    def _open(self, path: Path, graph: str, threads: int) -> onnxruntime.InferenceSession:
        return open_session(path, session_options(threads, spins=graph == "step"), self.device)

    def run(self, graph: str, inputs: Sequence[Any]) -> Sequence[Any]:
        if graph == "step" and len(inputs[0]) == 1 < inputs[0].size:
            return self._step_beams_apart(*inputs)
        feeds = {name: inputs[place] for name, place in self._inputs[graph]}
        wide = graph == "step" and inputs[0].size >= MANY_ROWS
        session = self._wide_step if wide else self._sessions[graph]
        outputs: Sequence[Any] = session.run(self._outputs[graph], feeds)
        return outputs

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
        session, kept = self._sessions[graph], len(GRAPHS[graph].kept)
        binding = session.io_binding()
        for name, place in self._inputs[graph]:
            if isinstance(inputs[place], np.ndarray):
                binding.bind_cpu_input(name, inputs[place])
            else:
                binding.bind_ortvalue_input(name, inputs[place])
        for place, name in enumerate(self._outputs[graph]):
            binding.bind_output(name, self.device if place < kept else "cpu")
        session.run_with_iobinding(binding)
        outputs = binding.get_outputs()
        return [*outputs[:kept], *(output.numpy().copy() for output in outputs[kept:])]
