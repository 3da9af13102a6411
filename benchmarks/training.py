"""Target tokens a second in training: ours beside JoeyNMT's, on the same data and cores.

    pip install joeynmt==2.3.0 importlib_metadata
    python -m benchmarks.training DATA... [--speakers FILE] [--preset paper|small]

Each side takes whole optimiser steps with dropout and clipping. Our time includes building the batches,
and JoeyNMT's does not. JoeyNMT does not group pairs by length, so it is tried at several batch sizes;
the last row gives it our batches, to show how much of the gap is padding.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from benchmarks.peers import joeynmt_vocabulary
from model_core.checkpoint import ModelSpec
from model_core.runtime.runtime import pad
from model_core.subwords import Subwords
from training.corpus.corpus import Pairs
from training.corpus.prepare import prepare
from training.learning.batches import CHUNK, Batches, Indices, bucket, sample
from training.learning.distributed import Distributed, assemble
from training.learning.init_weights import init_network
from training.learning.learner import Learner
from training.settings.config import resolve

SMALLER_BATCHES = (1, 2, 4)  # JoeyNMT gets our number of pairs in a batch, divided by each of these

Step = Callable[[], object]


def typical_batches(batches: Batches, count: int) -> list[Indices]:
    """Batches as training makes them, evenly spread from the shortest replies to the longest."""
    pairs = batches.pairs
    by_length = bucket(
        pairs, sample(len(pairs), CHUNK), batches.architecture, batches.tokens, batches.settings.batch_pairs
    )
    return [by_length[int((number + 0.5) * len(by_length) / count)] for number in range(count)]


class Joey:
    """JoeyNMT's model, optimiser and `TrainManager._train_step`, without its logging and validation."""

    def __init__(self, spec: ModelSpec, dist: Distributed) -> None:
        from joeynmt.builders import build_gradient_clipper, build_optimizer
        from joeynmt.model import build_model

        self.spec, settings = spec, spec.architecture
        words = joeynmt_vocabulary(len(spec.tokenizer))
        rnn = {
            "type": "recurrent",
            "rnn_type": settings.cell,
            "num_layers": settings.layers,
            "dropout": settings.dropout,
            "embeddings": {"embedding_dim": settings.embedding_size},
        }
        # Its encoder only runs in both directions. Two of half the width cost less than one of ours.
        width = settings.encoder_size if settings.bidirectional else settings.encoder_size // 2
        encoder = {"hidden_size": width, "bidirectional": True}
        decoder = {"hidden_size": settings.decoder_size, "attention": "bahdanau", "init_hidden": "bridge"}
        decoder["input_feeding"] = False  # faster, and our decoder has none
        config = {"tied_embeddings": True, "encoder": rnn | encoder, "decoder": rnn | decoder}
        self.model = build_model(config, words, words).to(dist.device)
        self.model.loss_function = ("crossentropy", 0.0)
        options = {"optimizer": "adam", "learning_rate": 1e-3, "clip_grad_norm": 1.0, "clip_grad_val": None}
        self.optimiser = build_optimizer(options, self.model.parameters())
        self.clip = build_gradient_clipper(options)
        self.manager = SimpleNamespace(
            model=self.model,
            device=dist.device,
            autocast={"device_type": dist.device.type, "dtype": torch.bfloat16, "enabled": dist.bf16},
            args=SimpleNamespace(normalization="tokens", batch_multiplier=1),
            n_gpu=0,
            scaler=None,
        )

    def steps(self, pairs: Pairs, batches: Sequence[Indices]) -> list[Step]:
        return [partial(self._step, self._batch(pairs, indices)) for indices in batches]

    def _batch(self, pairs: Pairs, indices: Indices) -> Any:
        from joeynmt.batch import Batch

        source, _, target = (torch.from_numpy(pad(part)) for part in pairs.batch(indices, self.spec))
        model, device = self.model, self.manager.device
        ids = torch.arange(model.trg_embed.vocab_size)
        ids[[Subwords.pad, Subwords.bos, Subwords.eos]] = torch.tensor(
            [model.pad_index, model.bos_index, model.eos_index]
        )
        target = ids[F.pad(target, (1, 0), value=Subwords.bos)]
        if not (target == model.eos_index).any():  # its Batch miscounts when every reply was cut short
            target[:, -1] = model.eos_index
        lengths, rows = (source != Subwords.pad).sum(1), torch.arange(len(source))
        return Batch(ids[source], lengths, None, target, None, rows, device, model.pad_index, model.eos_index)

    def _step(self, batch: Any) -> None:
        from joeynmt.training import TrainManager

        TrainManager._train_step(self.manager, batch)
        self.clip(parameters=self.model.parameters())
        self.optimiser.step()
        self.model.zero_grad()


def race(contenders: dict[str, list[Step]], rounds: int) -> dict[str, float]:
    """Each one's seconds. They take turns, so that a change in the machine's speed hits all alike."""
    seconds = dict.fromkeys(contenders, 0.0)
    for turn in range(rounds):
        for name, steps in contenders.items():
            began = time.perf_counter()
            for step in steps[turn::rounds]:
                step()
            seconds[name] += time.perf_counter() - began
    return seconds


def compare(options: argparse.Namespace, store: Path) -> None:
    # JoeyNMT's step is AdamW over the whole softmax and the whole input, so ours does the same work.
    alike = {"optimiser": "adamw", "scored_tokens": 0, "history_dropout": 0, "learning_rate": 1e-3}
    config = resolve(options.preset, {"training": alike}, "profile")
    # JoeyNMT cannot tie an RNN's output layer or narrow its attention, so ours does neither here.
    settings = replace(config.network, tie_embeddings=False, attention_size=config.network.decoder_size)
    corpus = prepare(options.data, options.speakers, config.data, None, store)
    pairs = corpus.split("train")
    with assemble(config.training) as dist:
        network = init_network(ModelSpec(settings, corpus.personas, corpus.tokenizer), pairs)
        learner = Learner(network, Batches(pairs, settings, config.training), dist)
        joey = Joey(network.spec, dist)
        count = options.batches or {"paper": 6, "small": 30}[options.preset]
        ours = typical_batches(learner.batches, count)
        drawn = np.random.default_rng(0).choice(len(pairs), sum(map(len, ours)))  # as its sampler would
        contenders: dict[str, list[Step]] = {
            "persona-serve": [partial(learner.step, batch, step, 0.5) for step, batch in enumerate(ours)]
        }
        work: dict[str, Indices] = defaultdict(lambda: np.concatenate(ours))
        for divisor in SMALLER_BATCHES:
            batches = np.array_split(drawn, count * divisor)
            name = f"JoeyNMT, {len(batches[0])} pairs a batch"
            contenders[name], work[name] = joey.steps(pairs, batches), drawn
        contenders["JoeyNMT, given our batches"] = joey.steps(pairs, ours)
        for step in (contenders["persona-serve"][0], *joey.steps(pairs, ours[:1])):
            step()  # allocates the optimisers' moments
        seconds = race(contenders, count)
    rates = {name: pairs.target_lengths(work[name], settings).sum() / seconds[name] for name in seconds}
    sizes = [sum(weight.numel() for weight in model.parameters()) for model in (network, joey.model)]
    print(
        f"{options.preset}, {corpus.personas.kind}: {len(corpus.tokenizer):,} tokens in the vocabulary, "
        f"{sizes[0]:,} weights (JoeyNMT {sizes[1]:,}), {len(drawn):,} pairs each, {dist.device.type}, "
        f"{torch.get_num_threads()} threads, {'bf16' if dist.bf16 else 'fp32'}\n"
    )
    print("| system | target tokens/s | ours is faster by |\n|---|---|---|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.0f} | {rates['persona-serve'] / rate:.2f}x |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--speakers", type=Path)
    parser.add_argument("--preset", choices=("paper", "small"), default="paper")
    parser.add_argument("--batches", type=int, help="how many of our batches to time")
    with tempfile.TemporaryDirectory() as store:
        compare(parser.parse_args(), Path(store))


if __name__ == "__main__":
    main()
