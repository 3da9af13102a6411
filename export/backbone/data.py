"""The weights that a backbone's graphs read from its data file. NumPy alone makes them.

For int8, each layer's inputs and weights are turned by the same Hadamard blocks. That leaves their product
as it was, and spreads the few huge inputs over many, so that rounding needs no calibration.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from model_core.backbone.shape import LlamaShape
from model_core.backbone.weights import Array

LIMIT = 127
BLOCK = 64
WIDE_BLOCK = 32
"""For the MLP's wide activations, where a larger block costs time and gains no accuracy."""
ALIGNMENT = 64

Named = Iterable[tuple[str, np.ndarray]]
Places = dict[str, tuple[int, int]]
"""Each array's offset and length in the file, which depend only on the network's sizes."""


def hadamard(inputs: int, most: int = BLOCK) -> Array:
    """The largest orthonormal block that divides a layer's inputs."""
    block: Array = np.ones((1, 1), np.float32)
    while len(block) < most and inputs % (2 * len(block)) == 0:
        block = np.block([[block, block], [block, -block]])
    return block / np.float32(len(block) ** 0.5)


def input_block(module: str, inputs: int) -> Array | None:
    """What the graph turns a layer's inputs by. Attention's outputs mix values that are already turned."""
    if module.endswith(".out"):
        return None
    return hadamard(inputs, WIDE_BLOCK if module.endswith(".down") else BLOCK)


def turned(rows: Array, block: Array) -> Array:
    return (rows.reshape(-1, len(block)) @ block).reshape(rows.shape)


def round_rows(weight: Array) -> tuple[np.ndarray, Array]:
    """weight [rows, inputs] -> its integers, and a scale for each row."""
    scales = np.maximum(np.abs(weight).max(1), 1e-12) / LIMIT
    return np.rint(weight / scales[:, None]).astype(np.int8), scales


def int8_arrays(weights: Named, shape: LlamaShape) -> Iterator[tuple[str, np.ndarray]]:
    head_block, values = hadamard(shape.head_size), shape.kv_heads * shape.head_size
    for module, weight in weights:
        if weight.ndim == 1:
            yield f"{module}.weight", weight
            continue
        if module.endswith(".qkv"):
            weight = np.vstack([weight[:-values], turned(weight[-values:].T, head_block).T])
        if (block := input_block(module, weight.shape[1])) is not None:
            yield f"{module}.block", block
        integers, scales = round_rows(turned(weight, head_block if block is None else block))
        yield f"{module}.integers", integers
        yield f"{module}.scales", scales


def write_data(weights: Named, precision: str, shape: LlamaShape, path: Path) -> Places:
    weights = ((module, weight) for module, weight in weights if not (shape.tied and module == "head"))
    arrays = (
        int8_arrays(weights, shape)
        if precision == "int8"
        else ((f"{name}.weight", own) for name, own in weights)
    )
    places: Places = {}
    blocks: dict[int, str] = {}  # one copy of each, which then stays in the CPU's cache
    with path.open("wb") as file:
        for name, array in arrays:
            if name.endswith(".block") and (first := blocks.setdefault(len(array), name)) != name:
                places[name] = places[first]
                continue
            file.write(bytes(-file.tell() % ALIGNMENT))
            places[name] = file.tell(), array.nbytes
            file.write(np.ascontiguousarray(array).data)
    return places


def place_of(name: str, places: Places) -> tuple[int, int]:
    """By a weight's name in a step's graph. A tied head is stored once, as the embedding."""
    name = name.removeprefix("llama.")
    return places.get(name) or places[name.replace("head", "embedding")]
