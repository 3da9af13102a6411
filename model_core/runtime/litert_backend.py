"""The recurrent network's int8 step on LiteRT. The encoder's loop, and moving state about, stay on ONNX."""

import copy
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from model_core.bundle import litert_file, onnx_file, require_files
from model_core.runtime.likeliest import likeliest
from model_core.runtime.litert import load
from model_core.runtime.onnx_backend import OnnxGraph
from model_core.runtime.runtime import Ints
from model_core.runtime.signatures import GRAPHS, Backend

STEP_GRAPHS = 3
"""Copies that keep their own shapes: for a step of one beam, of several, and of the anti-LM."""


class LiteRtBackend(Backend):
    name, device, precision = "litert", "cpu", "int8"

    def __init__(self, folder: Path, threads: int) -> None:
        paths = require_files(folder, [litert_file("step"), litert_file("vocabulary")])
        self._data, self.most_replicas = [path.read_bytes() for path in paths], threads
        self._others = {
            graph: OnnxGraph(require_files(folder, [onnx_file(graph, "int8")])[0], graph, 1)
            for graph in GRAPHS
            if graph != "step"
        }
        self._start(threads)

    def _start(self, threads: int) -> None:
        step, vocabulary = self._data
        self._steps, (self._vocabulary,) = load(step, 1), load(vocabulary, threads)
        self._lock = threading.Lock()

    def replica(self, count: int) -> Backend:
        replica = copy.copy(self)
        replica._start(self.most_replicas // count)
        return replica

    def run(self, graph: str, inputs: Sequence[Any]) -> Sequence[Any]:
        if graph != "step":
            return self._others[graph].run(inputs)
        with self._lock:
            return self._step(*inputs)

    def _step(self, tokens: Ints, parents: Ints, top_k: Ints, target_ids: Ints, *state: Any) -> Sequence[Any]:
        (count, beams, targets), k = target_ids.shape, len(top_k)
        given = target_ids if targets else np.zeros((count, beams, 1), np.int64)
        inputs = (tokens, top_k, given, state[-1][parents], *state[:-1])
        hidden, features, *rest = self._steps[2 if targets else beams > 1].run(inputs)
        if len(rest) < 4:  # no screen, whose four results would precede an explanation's two parts
            flat = features.reshape(tokens.size, -1), target_ids.reshape(tokens.size, targets)
            results = [part.reshape(count, beams, part.shape[1]) for part in self._score(*flat, k)]
        else:
            best, log_probs, given, doubt, *rest = rest
            results = [best.astype(np.int64), log_probs.copy(), given[..., :targets].copy()]
            if len((rows := (doubt > 0).nonzero())[0]):
                exact = self._score(features[rows], target_ids[rows], k)
                for part, own in zip(results, exact, strict=True):
                    part[rows] = own
        explanation = np.concatenate([features[..., :0], *rest], 2)
        return [hidden.reshape(tokens.size, -1).copy(), *results, explanation]

    def _score(self, features: Any, target_ids: Ints, k: int) -> Sequence[Any]:
        chances, peaks = self._vocabulary.run([features])
        return likeliest(chances, peaks, k, target_ids)
