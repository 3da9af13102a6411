import numpy as np
import pytest
import torch

from model_core.network.output import SampledSoftmax
from model_core.subwords import Subwords
from tests.toy import make_network
from training.learning.frequencies import TokenSampler

ZIPF = 1 / np.arange(1, 2001) ** 1.5
CPU = torch.device("cpu")


def test_the_sampler_draws_its_count_and_always_the_commonest():
    chances = TokenSampler(ZIPF / ZIPF.sum(), 200).chances
    assert chances.sum() == pytest.approx(200)
    assert chances[0] == 1 > chances[-1] > 0


def test_the_weighted_sum_of_drawn_tokens_is_unbiased_and_holds_the_targets():
    sampler, random = TokenSampler(ZIPF / ZIPF.sum(), 200), np.random.default_rng(0)
    values, target = torch.rand(2000, generator=torch.Generator().manual_seed(0)), np.array([[1999, 1500]])
    draws = [sampler.draw(target, random, CPU) for _ in range(500)]
    sums = [(values[tokens] * log_weights.exp()).sum() for tokens, log_weights in draws]
    assert np.mean(sums) == pytest.approx(values.sum().item(), rel=0.02)
    assert all({1500, 1999} <= {*tokens[log_weights == 0].tolist()} for tokens, log_weights in draws)


@torch.no_grad()
def test_leaving_out_impossible_tokens_changes_no_loss():
    network = make_network(cvae=True)
    inputs = torch.tensor([[270, Subwords.eos]] * 2), torch.tensor([[1, 2]] * 2)
    target = torch.tensor([[290, 275, Subwords.eos], [280, Subwords.eos, Subwords.pad]])
    kept = torch.tensor([Subwords.pad, Subwords.eos, 275, 277, 280, 290])
    for layer in (network.vocabulary, network.latent.bow_network[-1]):
        layer.bias.fill_(-80)[kept] = torch.arange(6.0)
    losses = []
    for scored in (None, SampledSoftmax(kept, torch.zeros(6))):
        torch.manual_seed(0)
        losses.append(network(*inputs, target, scored))
    torch.testing.assert_close(*losses)
