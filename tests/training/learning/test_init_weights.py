import numpy as np
import pytest
import torch

from model_core.checkpoint import ModelSpec
from tests.toy import VARIANTS, make_network
from training.corpus.corpus import Pairs
from training.learning.init_weights import init_network
from training.runs.folder import corpus_of

SHAPE = ("cell", "layers", "bidirectional", "tie_embeddings")


def test_a_network_starts_at_the_token_frequencies(trained_run):
    spec, pairs = ModelSpec.load(trained_run), corpus_of(trained_run).split("train")
    tokens = [token for target in pairs.batch(range(len(pairs)), spec).targets for token in target]
    word = spec.tokenizer.encode("is")[0]
    share = init_network(spec, pairs).vocabulary.bias.exp()[word].item()
    assert share == pytest.approx(tokens.count(word) / len(tokens), rel=0.06)


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_any_model_grown_from_seq2seq_starts_by_predicting_the_same(variant, few_pairs):
    base = make_network("seq2seq", **{key: variant[key] for key in SHAPE if key in variant})
    grown = init_network(make_network(**variant).spec, few_pairs, base).eval()
    source, target = torch.tensor([[270, 271, 2]]), torch.tensor([[280, 281, 2]])
    persona = torch.ones(1, len(grown.spec.personas.sizes), dtype=torch.long)
    torch.testing.assert_close(grown(source, persona, target).nll, base(source, persona[:, :0], target).nll)


@pytest.fixture
def few_pairs():
    return Pairs(*map(np.array, ([270, 280], [0, 1, 2], [-1, 0], [1], [[]])))
