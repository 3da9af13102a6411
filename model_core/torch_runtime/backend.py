"""The graphs on torch, eager or traced, on the CPU or on CUDA."""

from collections.abc import Sequence
from typing import Any

from torch import nn

from model_core.backbone.runtime import BackboneRuntime
from model_core.network.llama import Llama
from model_core.network.network import Network
from model_core.network.trainable import Trainable
from model_core.runtime.recurrent import RecurrentRuntime
from model_core.runtime.runtime import Runtime
from model_core.runtime.signatures import GRAPHS, Backend
from model_core.torch_runtime import backbone
from model_core.torch_runtime.capture import CapturedStep
from model_core.torch_runtime.devices import inference, on_device, place
from model_core.torch_runtime.graphs import Graphs


class TorchBackend(Backend):
    def __init__(
        self, name: str, graphs: nn.Module, device: str, precision: str, capture: bool = False
    ) -> None:
        self.name, self.device, self.precision = name, device, precision
        place(graphs, device, precision)
        self._graphs = {graph: getattr(graphs, graph) for graph in GRAPHS}
        if capture:
            self._graphs["step"] = CapturedStep(self._graphs["step"])

    def run(self, graph: str, inputs: Sequence[Any]) -> Sequence[Any]:
        kept = len(GRAPHS[graph].kept)
        with inference():
            outputs = self._graphs[graph](
                *(on_device(given, self.device, self.precision) for given in inputs)
            )
        return [*outputs[:kept], *(output.cpu().numpy() for output in outputs[kept:])]


def eager_runtime(network: Trainable, device: str = "cpu") -> Runtime:
    """The network as it stands, in fp32: the reference for every other runtime."""
    if isinstance(network, Llama):
        return BackboneRuntime(
            backbone.TorchBackend("eager", backbone.StepGraph(network), device, "fp32"), network.spec
        )
    assert isinstance(network, Network)
    return RecurrentRuntime(TorchBackend("eager", Graphs(network), device, "fp32"), network.spec)
