"""Everything that makes or loads TorchScript, which torch has deprecated."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from model_core.backbone.runtime import BackboneRuntime
from model_core.bundle import TORCHSCRIPT
from model_core.checkpoint import ModelSpec
from model_core.network.backbone import Backbone
from model_core.network.network import Network
from model_core.network.trainable import Trainable
from model_core.network.weights import load_network
from model_core.runtime.recurrent import RecurrentRuntime
from model_core.runtime.runtime import Runtime
from model_core.torch_runtime import backbone
from model_core.torch_runtime.backend import TorchBackend
from model_core.torch_runtime.graphs import Graphs, example_inputs


@contextmanager
def tracing() -> Iterator[None]:
    """The tracer warns of what it might freeze. Export's parity check finds what it did freeze."""
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        yield


def trace(network: Trainable) -> torch.jit.ScriptModule:
    traced: torch.jit.ScriptModule
    with tracing():
        if isinstance(network, Network):
            graphs = Graphs(network)
            traced = torch.jit.trace_module(graphs, example_inputs(graphs), check_trace=False)
        else:
            assert isinstance(network, Backbone)
            graph = backbone.StepGraph(network.merged())
            traced = torch.jit.trace(graph, graph.example_inputs(), check_trace=False)
    return traced


def save_torchscript(network: Trainable, path: Path) -> None:
    with tracing():
        torch.jit.save(trace(network), path)


def open_torchscript(folder: Path, spec: ModelSpec, device: str, precision: str, threads: int) -> Runtime:
    """A compact bundle has no TorchScript file, and is traced from its weights."""
    torch.set_num_threads(min(threads, torch.get_num_threads()))
    with tracing():
        path = folder / TORCHSCRIPT
        graphs = torch.jit.load(path, map_location="cpu") if path.is_file() else trace(load_network(folder))
    setup = "torchscript", graphs, device, precision, device == "cuda"
    if spec.base:
        return BackboneRuntime(backbone.TorchBackend(*setup), spec)
    return RecurrentRuntime(TorchBackend(*setup), spec)
