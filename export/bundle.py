"""From a run to a bundle."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from export.backbone import graph as backbone
from export.onnx_graphs import write_onnx
from export.quantize import default_shortlist, quantize
from export.references import reference_of
from model_core.bundle import MANIFEST, TORCHSCRIPT, read_manifest, write_manifest
from model_core.errors import PersonaError
from model_core.network.backbone import Backbone
from model_core.network.network import Network
from model_core.network.trainable import Trainable
from model_core.network.weights import load_network, save_weights
from model_core.options import EngineOptions
from model_core.runtime.loading import open_runtime
from model_core.storage import staged_folder
from model_core.torch_runtime.graphs import Graphs
from model_core.torch_runtime.torchscript import save_torchscript

LEAST_SHORTLIST = 1024  # search may ask for half as many candidates

GraphWriter = Callable[[Path, str], None]
"""Writes the ONNX graphs of one precision to a folder."""


def export_bundle(
    run: Path, out: Path, shortlist: int | None = None, compact: bool = False
) -> dict[str, float]:
    """Write the bundle, and return each runtime's difference from the checkpoint in nats a token.

    A compact bundle holds only the int8 graphs and half-precision weights.
    """
    _check_destination(out)
    network = load_network(run)
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise PersonaError(
            f"The weights in {run} are not all finite. Train it again with a lower learning rate."
        )
    write_graphs = _graph_writer(network, shortlist)
    with torch.random.fork_rng([]), staged_folder(out) as folder:
        torch.manual_seed(0)  # the same run then exports to the same graphs
        differences = _write(network, folder, write_graphs, compact)
        write_manifest(folder)
    return differences


def _graph_writer(network: Trainable, shortlist: int | None) -> GraphWriter:
    if isinstance(network, Backbone):
        if shortlist:
            raise PersonaError("--shortlist applies only to the recurrent models. Drop it.")
        return partial(backbone.write_onnx, network)
    assert isinstance(network, Network)
    listed = default_shortlist(network) if shortlist is None else shortlist
    if listed and not LEAST_SHORTLIST <= listed <= network.vocabulary.out_features // 2:
        raise PersonaError(f"--shortlist must be 0, or from {LEAST_SHORTLIST} to half of the vocabulary.")
    return lambda folder, precision: write_onnx(
        quantize(network, listed) if precision == "int8" else Graphs(network), folder, precision
    )


def _write(network: Trainable, folder: Path, write_graphs: GraphWriter, compact: bool) -> dict[str, float]:
    network.spec.save(folder)
    save_weights(network, folder, torch.float16 if compact else torch.float32)
    write_graphs(folder, "int8")
    written = [EngineOptions("cpu", "onnx", "int8")]
    if not compact:
        write_graphs(folder, "fp32")
        save_torchscript(network, folder / TORCHSCRIPT)
        written += [EngineOptions("cpu", "onnx", "fp32"), EngineOptions("cpu", "torchscript", "fp32")]
    reference = reference_of(network)
    return {
        f"{options.runtime} {options.precision}": reference.check(open_runtime(folder, network.spec, options))
        for options in written
    }


def _check_destination(out: Path) -> None:
    """Export replaces the folder, so it may hold nothing but an earlier bundle."""
    if not out.exists():
        return
    if not out.is_dir():
        raise PersonaError(f"{out} is a file. Give --out a new folder.")
    own = {MANIFEST, *read_manifest(out)} if (out / MANIFEST).is_file() else set()
    if others := sorted(path.name for path in out.iterdir() if path.name not in own):
        raise PersonaError(f"{out} holds {others[0]}, which is no part of a bundle. Give --out a new folder.")
