"""From a run to a bundle."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from export.backbone import graphs as backbone
from export.folder import check_destination, new_bundle
from export.lines.bundle import Lines
from export.litert.recurrent import write_litert
from export.onnx_graphs import write_onnx
from export.quantize import default_shortlist, quantize
from export.references import reference_of
from model_core.bundle import TORCHSCRIPT
from model_core.errors import PersonaError
from model_core.network.backbone import Backbone
from model_core.network.network import Network
from model_core.network.trainable import Trainable
from model_core.network.weights import load_network, save_weights
from model_core.options import EngineOptions
from model_core.runtime.loading import open_runtime
from model_core.torch_runtime.graphs import Graphs
from model_core.torch_runtime.torchscript import save_torchscript

LEAST_SHORTLIST = 1024  # search may ask for half as many candidates

GraphWriter = Callable[[Path, str], None]
"""Writes the graphs of one precision to a folder."""


def export_bundle(
    run: Path, out: Path, shortlist: int | None = None, compact: bool = False, lines: Lines | None = None
) -> dict[str, float]:
    """Write the bundle, and return each runtime's difference from the checkpoint in nats a token.

    A compact bundle holds only the int8 graphs and half-precision weights. Unless `lines` are given,
    a bundle that is exported again keeps its own.
    """
    check_destination(out)
    network = load_network(run)
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise PersonaError(
            f"The weights in {run} are not all finite. Train it again with a lower learning rate."
        )
    write_graphs = _graph_writer(network, shortlist)
    with torch.random.fork_rng([]), new_bundle(out, lines or Lines.stored_in(run)) as folder:
        torch.manual_seed(0)  # the same run then exports to the same graphs
        return _write(network, folder, write_graphs, compact)


def _graph_writer(network: Trainable, shortlist: int | None) -> GraphWriter:
    if isinstance(network, Backbone):
        if shortlist:
            raise PersonaError("--shortlist applies only to the recurrent models. Drop it.")
        return partial(backbone.write_graphs, network)
    assert isinstance(network, Network)
    listed = default_shortlist(network) if shortlist is None else shortlist
    if listed and not LEAST_SHORTLIST <= listed <= network.vocabulary.out_features // 2:
        raise PersonaError(f"--shortlist must be 0, or from {LEAST_SHORTLIST} to half of the vocabulary.")
    return partial(_write_recurrent, network, listed)


def _write_recurrent(network: Network, shortlist: int, folder: Path, precision: str) -> None:
    graphs = quantize(network, shortlist) if precision == "int8" else Graphs(network)
    write_onnx(graphs, folder, precision)
    if precision == "int8":
        write_litert(graphs, folder)


def _write(network: Trainable, folder: Path, write_graphs: GraphWriter, compact: bool) -> dict[str, float]:
    network.spec.save(folder)
    save_weights(network, folder, torch.float16 if compact else torch.float32)
    write_graphs(folder, "int8")
    written = [EngineOptions("cpu", "litert", "int8"), EngineOptions("cpu", "onnx", "int8")]
    if not compact:
        write_graphs(folder, "fp32")
        save_torchscript(network, folder / TORCHSCRIPT)
        written += [EngineOptions("cpu", "onnx", "fp32"), EngineOptions("cpu", "torchscript", "fp32")]
    reference = reference_of(network)
    return {
        f"{options.runtime} {options.precision}": reference.check(open_runtime(folder, network.spec, options))
        for options in written
    }
