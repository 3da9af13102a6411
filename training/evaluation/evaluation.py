"""Evaluating a run or a bundle."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from model_core.bundle import MANIFEST
from model_core.decoding.blocklist import BlockList
from model_core.decoding.search import Searcher
from model_core.engine import Engine
from model_core.network.network import Network
from model_core.network.weights import load_network
from model_core.options import Device, EngineOptions
from model_core.torch_runtime.backend import eager_runtime
from training.batches import sample
from training.corpus.corpus import Corpus, Pairs
from training.evaluation.estimates import Estimate
from training.evaluation.examples import Example, encode
from training.evaluation.generation import copy_figures, generate, variety_figures
from training.evaluation.prediction import prediction_figures
from training.run_folder import CONFIG, corpus_store, read_identity
from training.team import choose_device

GENERATED = 1000  # Distinct-n falls as replies are added, so their number is fixed


@dataclass(frozen=True)
class Evaluation:
    name: str
    runtime: str
    examples: Sequence[Example]
    figures: dict[str, Estimate]
    """A figure that does not apply, or cannot be computed, is absent."""
    replies: list[tuple[Example, str]]
    notes: list[str]


def is_bundle(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def evaluate_model(folder: Path, examples: Sequence[Example], samples: int, device: Device) -> Evaluation:
    """A run is scored by its best checkpoint in fp32, and a bundle as `persona serve` would run it."""
    searcher, network = _open(folder, device)
    runtime, blueprint = searcher.runtime, searcher.runtime.blueprint
    pairs = [encode(example, blueprint) for example in examples]
    characters = np.array([len(example.reply) for example in examples], float)
    figures = prediction_figures(runtime, network, pairs, characters, samples)
    answered = sample(len(pairs), GENERATED).tolist()
    replies = generate(searcher, [pairs[row] for row in answered])
    figures |= variety_figures(replies)
    notes = []
    if (train := _training_pairs(folder)) is not None:
        figures |= copy_figures(blueprint.tokenizer.encode_many(replies), train)
    else:
        notes.append("its training data is not at hand, so copies were not counted")
    if blueprint.architecture.cvae:
        source = "its prior" if network is None else "its recognition network, importance-weighted"
        notes.append(f"its perplexity is an upper bound, by {samples} draws from {source}")
    if strangers := sum(pair.unknown for pair in pairs):
        notes.append(f'{strangers:,} pairs have a speaker or value that it lacks, scored as "not given"')
    name = Path(os.path.abspath(folder)).name  # noqa: PTH100 - a link keeps its own name
    setup = f"{runtime.backend.name} {runtime.backend.precision}"
    shown = [(examples[row], reply) for row, reply in zip(answered, replies, strict=True)]
    return Evaluation(name, setup, examples, figures, shown, notes)


def _open(folder: Path, device: Device) -> tuple[Searcher, Network | None]:
    if is_bundle(folder):
        return Engine(folder, EngineOptions(device)).searcher, None
    network = load_network(folder)
    return Searcher(eager_runtime(network, choose_device(device).type), BlockList.read(None, None)), network


def _training_pairs(folder: Path) -> Pairs | None:
    if not (folder / CONFIG).is_file():
        return None
    corpus = corpus_store(folder) / read_identity(folder)["inputs"]["corpus"]
    return Corpus(corpus).split("train") if corpus.is_dir() else None
