import numpy as np
import pytest
import torch

from model_core.network.trainable import Losses
from model_core.runtime.runtime import pad
from model_core.subwords import Subwords
from tests.toy import make_network
from training.corpus.corpus import Pairs
from training.learning.objective import pair_weights, total_loss, withhold
from training.settings.training import TrainingSettings


def test_prior_pairs_lose_post_and_persona_and_others_lose_single_places():
    count = 20_000
    pairs = Pairs(*map(np.array, ([300, 301, 302], [0, 2, 3], [-1, 0], [1] * count, [[1, 2]] * count)))
    withheld = withhold(pairs.persona, 0.1, 0.25, np.random.default_rng(0))
    source, persona, _ = map(pad, pairs.batch(range(count), make_network().spec, *withheld))
    bare = (source == [Subwords.eos, Subwords.pad, Subwords.pad]).all(1)
    assert bare.mean() == pytest.approx(0.25, abs=0.01)
    assert not persona[bare].any()
    assert (source[~bare] == [300, 301, Subwords.eos]).all()
    assert (persona[~bare] == 0).mean(0) == pytest.approx([0.1, 0.1], abs=0.01)
    assert (persona[~bare] == 0).all(1).mean() == pytest.approx(0.01, abs=0.004)


def test_the_loss_weighs_its_terms_and_spares_free_bits():
    kl = torch.tensor([[0.1, 2.0], [0.3, 4.0]], requires_grad=True)
    losses = Losses(torch.tensor([10.0, 20.0]), kl, torch.tensor([8.0, 4.0]), torch.zeros(0))
    loss = total_loss(losses, torch.ones(2), 0.5, TrainingSettings(free_bits=0.25, bow_weight=0.25))
    loss.backward()
    assert loss.item() == pytest.approx(30 + 0.5 * (2 * 0.25 + 6) + 0.25 * 12)
    assert kl.grad.tolist() == [[0, 0.5], [0, 0.5]]


def test_the_reply_loss_is_the_log_of_liangs_coarse_perplexity():
    losses = Losses.without_latent(torch.tensor([10.0, 9.0]), torch.zeros(0))

    def loss(name):
        settings = TrainingSettings(loss=name, free_bits=0)
        return total_loss(losses, pair_weights(torch.tensor([4.0, 2.0]), 3, settings), 1, settings).item()

    assert loss("token") == 19
    assert loss("reply") / (2 * (3 + 1)) == pytest.approx((10 / 5 + 9 / 3) / 2)
