"""Whether Zheng's attention fusion and PAB help a backbone that already reads the profile as text.

    python -m recipes.backbone_pab CORPUS --out WORK [--backbone NAME]

CORPUS is as for recipes.zheng. Both models train on the same batches, and score the same test pairs.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from model_core.architecture import Architecture
from model_core.checkpoint import ModelSpec
from model_core.network.attention import Attention
from model_core.network.backbone import Backbone
from model_core.network.output import Readout
from model_core.network.persona import PersonaEncoder
from model_core.network.trainable import Losses, Role, pair_sums
from model_core.pairs import Batch
from model_core.personas import Choices, Personas
from recipes.tables import markdown, parser_for, run_recipe
from recipes.zheng_data import ATTRIBUTES, write_corpus
from training.attributes.classifiers import draw_groups
from training.corpus.prepare import prepare
from training.evaluation.estimates import bootstrap
from training.evaluation.examples import Example, encode, from_pairs
from training.evaluation.prediction import perplexity_rise
from training.learning.batches import Batches, Position
from training.learning.distributed import Distributed, assemble
from training.learning.learner import Learner
from training.settings.config import gather, resolve
from training.settings.starting_point import pretrained

PROTOCOL = ["network.history=0", "network.prior_share=0", "training.max_tokens=50000", "training.epochs=1"]
TEST_PAIRS = 1000
SCORED_AT_ONCE = 16


class WithPab(Backbone):
    """It starts out predicting what the backbone does: the gate is a half, and the projection doubles."""

    def __init__(self, spec: ModelSpec, profiles: Sequence[dict[str, str]]) -> None:
        super().__init__(spec)
        size = self.shape.hidden_size
        settings = Architecture(decoder_size=size, embedding_size=size, dropout=0)
        values = {key: Choices(tuple({own[key]: 0 for own in profiles if key in own})) for key in ATTRIBUTES}
        personas = Personas("profile", attributes=values)
        self._ids = {spec.encode_persona(own)[0]: personas.resolve(own, None, None) for own in profiles}
        self.persona = PersonaEncoder(settings, personas)
        self.fusion = Attention(size, self.persona.size, self.persona.size)
        self.readout = Readout(settings, self.persona.size)
        self.readout.gate.weight.data.zero_()
        projection = self.readout.projection.weight
        projection.data = 2 * torch.eye(*projection.shape)
        projection.register_hook(lambda gradient: F.pad(gradient[:, size:], (size, 0)))  # as the head, frozen

    def roles(self) -> dict[Tensor, Role]:
        return super().roles() | dict.fromkeys(
            (self.readout.gate.weight, self.fusion.query.weight), Role("state")
        )

    def collate(self, batch: Batch) -> tuple[Tensor, ...]:
        return torch.tensor([self._ids[tuple(tokens)] for tokens in batch.personas]), *super().collate(batch)

    def forward(self, ids: Tensor, targets: Tensor, lengths: Tensor, *trie: Tensor) -> Losses:
        states, owners = self.norm(self.predicting_states(*trie)), torch.repeat_interleave(lengths)
        vectors = self.persona(ids)[owners].unsqueeze(1)
        fused, _ = self.fusion(states.unsqueeze(1), self.fusion.key(vectors), vectors)
        logits = self.head(self.readout(states, fused.squeeze(1))[0])
        nll = F.cross_entropy(logits.float(), targets, reduction="none")
        return Losses.without_latent(pair_sums(nll, lengths), nll)


def fit(network: Backbone, batches: Batches, dist: Distributed) -> None:
    learner, tokens, budget = Learner(network, batches, dist), 0, batches.settings.max_tokens
    for number, (indices, _) in enumerate(batches.following(Position())):
        if (tokens := tokens + learner.step(indices, number, tokens / budget)[1]) >= budget:
            return


@torch.no_grad()
def nats(network: Backbone, examples: Sequence[Example], dist: Distributed) -> np.ndarray:
    pairs, parts = [encode(example, network.spec)[:3] for example in examples], []
    for start in range(0, len(pairs), SCORED_AT_ONCE):
        inputs = network.collate(Batch(*map(list, zip(*pairs[start : start + SCORED_AT_ONCE], strict=True))))
        with dist.autocast():
            parts.append(network.eval()(*(tensor.to(dist.device) for tensor in inputs)).nll)
    return torch.cat(parts).double().cpu().numpy()


def accuracy(margins: np.ndarray, genders: np.ndarray) -> float:
    """How often 20 replies of one gender are likelier under it than under the other."""
    random = np.random.default_rng(0)
    groups = [draw_groups(np.flatnonzero(genders == gender), 200, random) for gender in set(genders)]
    return float((margins[np.concatenate(groups)].sum(1) > 0).mean())


def recipe(options: argparse.Namespace) -> str:
    write_corpus(options.data, options.out)
    base = pretrained(options.backbone)
    config = resolve("small", gather(None, [*PROTOCOL, *options.set], {}), "profile", base)
    files = [options.out / "seen.csv"], options.out / "seen-speakers.csv"
    corpus = prepare(*files, config.data, "profile", options.out / "corpora", base)
    spec, train = replace(base, architecture=config.network, personas=corpus.personas), corpus.split("train")
    longest = spec.architecture.reply_length
    test = from_pairs(spec, corpus.split("test"), TEST_PAIRS, history=0)
    test = [each for each in test if len(spec.tokenizer.encode(each.reply)) <= longest]
    genders = np.array([each.persona["gender"] for each in test])
    other = dict(zip(sorted(set(genders)), sorted(set(genders), reverse=True), strict=True))
    swapped = [
        each._replace(persona=each.persona | {"gender": other[each.persona["gender"]]}) for each in test
    ]
    tokens = np.array([len(encode(each, spec).target) for each in test])
    profiles = [*train.profiles, *(each.persona for each in swapped)]
    rows, plain = [], None
    with assemble(config.training) as dist:
        for name in ("text", "text, fusion and PAB"):
            torch.manual_seed(config.training.seed)
            network = Backbone(spec) if name == "text" else WithPab(spec, profiles)
            fit(network, Batches(train, config.network, config.training), dist)
            true = nats(network, test, dist)
            margins, plain = nats(network, swapped, dist) - true, true if plain is None else plain
            told = bootstrap(lambda rows, margins=margins: accuracy(margins[rows], genders[rows]), len(test))
            change = "{:+.2%} [{:+.2%}, {:+.2%}]".format(*perplexity_rise(true - plain, tokens))
            rows.append(
                [
                    name,
                    f"{np.exp(true.sum() / tokens.sum()):.2f}",
                    change,
                    "{:.0%} [{:.0%}, {:.0%}]".format(*told),
                ]
            )
    return markdown(
        f"{len(test)} test pairs", ["Profile as", "Perplexity", "Against text", "Gender told"], rows
    )


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--backbone", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    run_recipe(recipe, parser)
