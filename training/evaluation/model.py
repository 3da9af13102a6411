"""A run or a bundle, opened to score and to answer examples."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from model_core.bundle import MANIFEST
from model_core.decoding.blocklist import BlockList
from model_core.decoding.search import Searcher
from model_core.engine import Engine
from model_core.jobs import make_job
from model_core.network.weights import load_network
from model_core.options import Device, EngineOptions
from model_core.request import parse_request
from model_core.torch_runtime.backend import eager_runtime
from training.evaluation.examples import Example, encode
from training.learning.distributed import choose_device

Asked = tuple[str, tuple[int, ...], tuple[int, ...]]  # strategy, source and persona


class Model:
    """A run is its best checkpoint in fp32, and a bundle is run as `persona serve` would."""

    def __init__(self, folder: Path, device: Device = "auto", name: str = "") -> None:
        self.folder, self.name = folder, name or folder.name
        self.network = None if (folder / MANIFEST).is_file() else load_network(folder)
        if self.network is None:
            self._searcher = Engine(folder, EngineOptions(device)).searcher
        else:
            runtime = eager_runtime(self.network, choose_device(device).type)
            self._searcher = Searcher(runtime, BlockList.read(None, None))
        self.runtime, self.spec = self._searcher.runtime, self._searcher.runtime.spec
        self._replies: dict[Asked, str] = {}

    def answer(self, examples: Sequence[Example], strategy: str = "beam") -> list[Example]:
        """The examples with the replies that requests would get. What the model sees alike is asked once."""
        pairs = (encode(example, self.spec) for example in examples)
        asked = [(strategy, tuple(pair.source), pair.persona) for pair in pairs]
        new = sorted(set(asked) - self._replies.keys())
        usual = make_job(parse_request({"post": ".", "strategy": strategy, "seed": 0}), self.spec, "")
        tasks = [replace(usual, source=source, persona=persona) for _, source, persona in new]
        for key, ranked in zip(new, self._searcher.search(tasks), strict=True):
            self._replies[key] = ranked[0].text if ranked else ""
        return [each._replace(reply=self._replies[key]) for each, key in zip(examples, asked, strict=True)]


def open_models(folders: Sequence[Path], device: Device = "auto") -> Iterator[Model]:
    """One at a time. Those whose folders share a name, as a run and its bundle may, go by their paths."""
    names = [Path(os.path.abspath(each)).name for each in folders]  # noqa: PTH100 - a link keeps its own name
    for folder, name in zip(folders, names, strict=True):
        yield Model(folder, device, name if names.count(name) == 1 else str(folder))
