"""Everything that makes or loads TorchScript, which torch has deprecated."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from model_core.bundle import TORCHSCRIPT
from model_core.network.network import Network
from model_core.network.weights import load_network
from model_core.torch_runtime.backend import TorchBackend
from model_core.torch_runtime.graphs import Graphs, example_inputs


@contextmanager
def tracing() -> Iterator[None]:
    """The tracer warns of what it might freeze. Export's parity check finds what it did freeze."""
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        yield


def trace(network: Network) -> torch.jit.ScriptModule:
    graphs = Graphs(network)
    with tracing():
        traced: torch.jit.ScriptModule = torch.jit.trace_module(
            graphs, example_inputs(graphs), check_trace=False
        )
    return traced


def save_torchscript(network: Network, path: Path) -> None:
    with tracing():
        torch.jit.save(trace(network), path)


def open_torchscript(folder: Path, device: str, precision: str, threads: int) -> TorchBackend:
    """A compact bundle has no TorchScript file, and is traced from its weights."""
    torch.set_num_threads(min(threads, torch.get_num_threads()))
    with tracing():
        path = folder / TORCHSCRIPT
        graphs = torch.jit.load(path, map_location="cpu") if path.is_file() else trace(load_network(folder))
    return TorchBackend("torchscript", graphs, device, precision, capture=device == "cuda")
