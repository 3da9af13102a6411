"""The weights that a backbone's graphs read from its data file. NumPy alone makes them.

For int8, each layer's inputs and weights are turned by the same Hadamard blocks. That leaves their product
as it was, and spreads the few huge inputs over many, so that rounding needs no calibration.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from model_core.backbone.weights import Array

LIMIT = 127
BLOCK = 64
ALIGNMENT = 64

Named = Iterable[tuple[str, np.ndarray]]
Places = dict[str, tuple[int, int]]
"""Each array's offset and length in the file, which depend only on the network's sizes."""


def hadamard(inputs: int) -> Array:
    """The largest orthonormal block, up to BLOCK, that divides a layer's inputs."""
    block: Array = np.ones((1, 1), np.float32)
    while len(block) < BLOCK and inputs % (2 * len(block)) == 0:
        block = np.block([[block, block], [block, -block]])
    return block / np.float32(len(block) ** 0.5)


def round_rows(weight: Array) -> tuple[np.ndarray, Array]:
    """weight [rows, inputs] -> its integers, and a scale for each row."""
    scales = np.maximum(np.abs(weight).max(1), 1e-12) / LIMIT
    return np.rint(weight / scales[:, None]).astype(np.int8), scales


def int8_arrays(weights: Named) -> Iterator[tuple[str, np.ndarray]]:
    for module, weight in weights:
        if weight.ndim == 1:
            yield f"{module}.weight", weight
            continue
        block = hadamard(weight.shape[1])
        integers, scales = round_rows((weight.reshape(-1, len(block)) @ block).reshape(weight.shape))
        yield f"{module}.integers", integers
        yield f"{module}.block", block
        yield f"{module}.scales", scales


def write_data(weights: Named, precision: str, tied: bool, path: Path) -> Places:
    weights = ((module, weight) for module, weight in weights if not (tied and module == "head"))
    arrays = (
        int8_arrays(weights) if precision == "int8" else ((f"{name}.weight", own) for name, own in weights)
    )
    places = {}
    with path.open("wb") as file:
        for name, array in arrays:
            file.write(bytes(-file.tell() % ALIGNMENT))
            places[name] = file.tell(), array.nbytes
            file.write(np.ascontiguousarray(array).data)
    return places


def place_of(name: str, places: Places) -> tuple[int, int]:
    """By a weight's name in a step's graph. A tied head is stored once, as the embedding."""
    name = name.removeprefix("llama.")
    return places.get(name) or places[name.replace("head", "embedding")]
