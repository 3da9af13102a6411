"""A backbone's data file of one precision, and the graphs that read it."""

from pathlib import Path

from export.backbone.data import write_data
from export.backbone.onnx_graph import onnx_graph
from model_core.bundle import litert_file, onnx_file, weights_file
from model_core.network.backbone import Backbone


def write_graphs(network: Backbone, folder: Path, precision: str) -> None:
    shape, vocabulary = network.shape, len(network.spec.tokenizer)
    data = folder / weights_file(precision)
    places = write_data(network.merged_weights(), precision, shape, data)
    (folder / onnx_file("step", precision)).write_bytes(onnx_graph(shape, vocabulary, precision, places))
    if precision == "int8":
        from export.backbone.litert_graph import litert_graph  # the CUDA checks run without LiteRT

        (folder / litert_file("step")).write_bytes(litert_graph(shape, vocabulary, places, data))
