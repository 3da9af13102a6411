"""Reply tokens a second in fine-tuning a backbone: ours beside transformers with peft, on the same pairs.

    pip install transformers peft
    python -m benchmarks.fine_tuning DATA... [--backbone NAME]

Both train LoRA of one rank on every linear layer, by AdamW with clipping, in the same precision. The peer
gets batches of like length, in several sizes, and its time does not include building them.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from benchmarks.training import SMALLER_BATCHES, race
from model_core.network.backbone import Backbone
from model_core.runtime.runtime import pad
from training.corpus.prepare import prepare
from training.learning.batches import Batches, Position
from training.learning.distributed import assemble
from training.learning.learner import Learner
from training.settings.config import resolve
from training.settings.starting_point import pretrained

IGNORED = -100


class Peft:
    def __init__(self, spec, dist):
        import peft
        import transformers

        dtype = torch.bfloat16 if dist.bf16 else torch.float32
        base = transformers.AutoModelForCausalLM.from_pretrained(spec.base.name, dtype=dtype)
        adapter = peft.LoraConfig(r=spec.architecture.lora_rank, target_modules="all-linear")
        self.model, self.spec, self.dist = (
            peft.get_peft_model(base, adapter).to(dist.device).train(),
            spec,
            dist,
        )
        self.trained = [weight for weight in self.model.parameters() if weight.requires_grad]
        self.optimiser = torch.optim.AdamW(self.trained, 1e-4, fused=True)

    def steps(self, pairs, batches):
        return [partial(self._step, *self._batch(pairs.batch(indices, self.spec))) for indices in batches]

    def _batch(self, batch):
        texts = [
            [*persona, *source, self.spec.tokenizer.bos, *reply]
            for source, persona, reply in zip(*batch, strict=True)
        ]
        tokens = torch.from_numpy(pad(texts))
        labels, mask = torch.full_like(tokens, IGNORED), torch.zeros_like(tokens)
        for row, (text, reply) in enumerate(zip(texts, batch.targets, strict=True)):
            labels[row, len(text) - len(reply) : len(text)], mask[row, : len(text)] = torch.tensor(reply), 1
        return (part.to(self.dist.device) for part in (tokens, mask, labels))

    def _step(self, tokens, mask, labels):
        with self.dist.autocast():
            loss = self.model(tokens, attention_mask=mask, labels=labels, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.trained, 1.0)
        self.optimiser.step()
        self.optimiser.zero_grad()


def compare(options, store):
    base = pretrained(options.backbone)
    config = resolve("small", {"training": {"history_dropout": 0}}, None, base)
    corpus = prepare(options.data, None, config.data, None, store, base)
    spec, pairs = replace(base, architecture=config.network, personas=corpus.personas), corpus.split("train")
    with assemble(config.training) as dist:
        learner, peer = (
            Learner(Backbone(spec), Batches(pairs, spec.architecture, config.training), dist),
            Peft(spec, dist),
        )
        first, *ours = (
            indices for indices, _ in islice(learner.batches.following(Position()), options.batches + 1)
        )
        drawn = np.concatenate(ours)
        lengths = [sum(map(len, parts)) for parts in zip(*pairs.batch(drawn, spec), strict=True)]
        contenders = {
            "persona-serve": [partial(learner.step, batch, step, 0.5) for step, batch in enumerate(ours)]
        }
        for divisor in SMALLER_BATCHES:
            batches = np.array_split(drawn[np.argsort(lengths)], divisor * len(ours))
            contenders[f"peft, {len(batches[0])} pairs a batch"] = peer.steps(pairs, batches)
        learner.step(first, 0, 0.5), peer.steps(pairs, [first])[0]()  # allocates the optimisers' moments
        seconds = race(contenders, len(ours))
    tokens = pairs.target_lengths(drawn, spec.architecture).sum()
    print(f"{len(drawn)} pairs, {torch.get_num_threads()} threads, {'bf16' if dist.bf16 else 'fp32'}")
    print("| system | reply tokens/s | ours is faster by |\n|---|---|---|")
    for name, took in seconds.items():
        print(f"| {name} | {tokens / took:.0f} | {took / seconds['persona-serve']:.2f}x |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--backbone", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--batches", type=int, default=8)
    with tempfile.TemporaryDirectory() as store:
        compare(parser.parse_args(), Path(store))


if __name__ == "__main__":
    main()
