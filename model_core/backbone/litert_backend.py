"""A backbone's int8 graph on LiteRT."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from model_core.backbone.feeding import Inputs
from model_core.bundle import litert_file, require_files, weights_file
from model_core.runtime.likeliest import likeliest
from model_core.runtime.litert import aligned_zeros, load

USUAL_BEAMS = 3
"""Their steps have a graph of their own. XNNPACK runs it in one piece, and it keeps its shapes."""
LONG_TEXT = 64
"""For this many tokens, copying the used part of a row is quicker than attending to the rest."""


class LiteRtBackend:
    name, device, precision = "litert", "cpu", "int8"
    length_step = 16

    def __init__(self, folder: Path, threads: int) -> None:
        files = require_files(folder, [litert_file("step"), weights_file("int8")])
        # Read, not mapped: a file that is overwritten must not change a model that is running.
        self._data = b"".join(path.read_bytes() for path in files)
        self._general, self._usual = load(self._data, threads)
        self._lock = threading.Lock()

    def zeros(self, shape: Sequence[int]) -> Any:
        return aligned_zeros(shape)

    def step(self, inputs: Inputs, cache: Any) -> Sequence[Any]:
        (rows, _, n, _), scored = inputs.slots.shape, len(inputs.scored)
        row, head, place = inputs.slots.transpose(3, 0, 1, 2)
        # The graph sees the new tokens after the whole cache, rather than at their places in it.
        fed = (row[:, 0], slice(None), slice(None), place[:, 0])
        bias = np.concatenate([inputs.bias, inputs.bias[fed].transpose(0, 2, 3, 1)], 3)
        bias[fed] = -np.inf
        wanted = inputs.scored if scored else np.zeros(1, np.int64)
        in_place, copied, length = cache, [], cache.shape[3]
        if rows == 1 and n >= LONG_TEXT:
            used = 1 + np.flatnonzero(bias[0, 0, :, :length].max(0) == 0).max(initial=0)
            if used < 0.75 * length:
                in_place, copied = (), list(cache[..., :used, :])
                bias = np.delete(bias, np.s_[used:length], 3)
        given = (inputs.tokens.reshape(rows, n), inputs.rotation, bias, wanted, *copied)
        with self._lock:
            chances, peaks, new = (self._usual if n == USUAL_BEAMS else self._general).run(given, in_place)
            cache[:, row, head, place] = new.reshape(len(cache), rows, *new.shape[1:])
            return likeliest(chances[:scored], peaks[:scored], len(inputs.top_k), inputs.target_ids)
