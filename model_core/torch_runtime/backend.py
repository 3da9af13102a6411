"""The graphs on torch, eager or traced, on the CPU or on CUDA."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from model_core.network.network import Network
from model_core.runtime.recurrent import RecurrentRuntime
from model_core.runtime.runtime import Runtime
from model_core.runtime.signatures import GRAPHS
from model_core.torch_runtime.capture import CapturedStep
from model_core.torch_runtime.graphs import Graphs

DTYPES = {"fp32": torch.float32, "fp16": torch.float16}


class TorchBackend:
    def __init__(
        self, name: str, graphs: nn.Module, device: str, precision: str, capture: bool = False
    ) -> None:
        self.name, self.device, self.precision = name, device, precision
        graphs.to(device, DTYPES[precision])
        self._graphs = {graph: getattr(graphs, graph) for graph in GRAPHS}
        if capture:
            self._graphs["step"] = CapturedStep(self._graphs["step"])

    def run(self, graph: str, inputs: Sequence[Any]) -> Sequence[Any]:
        kept = len(GRAPHS[graph].kept)
        # TorchScript's optimiser would recompile for new shapes, in the middle of requests.
        with torch.no_grad(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            outputs = self._graphs[graph](*(self._tensor(given) for given in inputs))
        return [*outputs[:kept], *(output.cpu().numpy() for output in outputs[kept:])]

    def _tensor(self, given: Tensor | np.ndarray) -> Tensor:
        if isinstance(given, Tensor):
            return given
        dtype = DTYPES[self.precision] if given.dtype.kind == "f" else None
        return torch.from_numpy(given).to(self.device, dtype, non_blocking=True)


def eager_runtime(network: Network, device: str = "cpu") -> Runtime:
    """The network as it stands, in fp32: the reference for every other runtime."""
    return RecurrentRuntime(TorchBackend("eager", Graphs(network), device, "fp32"), network.spec)
