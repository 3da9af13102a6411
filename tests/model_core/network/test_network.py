import math

import numpy as np
import pytest
import torch

from model_core.errors import PersonaError
from model_core.network.attention import Attention
from model_core.network.latent import Gaussian
from model_core.network.weights import load_network
from model_core.runtime.runtime import pad
from model_core.subwords import Subwords
from tests.model_core.network.by_the_papers import ByThePapers
from tests.toy import VARIANTS, make_network, write_run


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_padded_batch_has_the_losses_that_the_papers_equations_give_each_pair(variant):
    network = make_network(**VARIANTS[variant]).double()
    with torch.no_grad():
        for weight in network.parameters():  # large enough for every term to matter
            weight.normal_(0, 0.3)
    posts = [[270, 280, 265, 290, Subwords.eos], [Subwords.eos], [300, 270, Subwords.eos]]
    replies = [[275, Subwords.eos], [281, 282, 283, 281, Subwords.eos], [290, 291, 292]]
    personas = [ids[: len(network.spec.personas.sizes)] for ids in ([1, 2], [0, 1], [2, 0])]
    torch.manual_seed(1)
    losses = network(
        torch.from_numpy(pad(posts)), torch.tensor(personas).long(), torch.from_numpy(pad(replies))
    )
    torch.manual_seed(1)
    noise = torch.randn(3, 3).numpy()
    expected = [
        ByThePapers(network).losses(*pair) for pair in zip(posts, personas, replies, noise, strict=True)
    ]
    found = torch.stack([losses.nll, losses.kl.sum(1), losses.bow], 1).detach()
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_attention_weighs_two_values_as_worked_out_by_hand():
    attention = Attention(1, 1, 1)
    with torch.no_grad():
        attention.query.weight.fill_(1)
        attention.key.weight.fill_(math.atanh(0.5))
        attention.energy.weight.fill_(2 * math.log(3))
        values = torch.tensor([0.0, 1.0]).view(1, 1, 2, 1)  # energies 0 and log 3
        context, weights = attention(torch.zeros(1, 1, 1), attention.key(values), values)
    assert weights.flatten().tolist() == pytest.approx([0.25, 0.75])
    assert context.item() == pytest.approx(0.75)


def test_the_divergence_of_two_gaussians_is_as_worked_out_by_hand():
    narrow, wide = (
        Gaussian(torch.tensor(1.0), torch.tensor(0.0)),
        Gaussian(torch.tensor(0.0), torch.tensor(4.0).log()),
    )
    assert narrow.divergence(wide).item() == pytest.approx(math.log(2) + 2 / 8 - 0.5)


def test_saved_weights_load_with_their_embeddings_still_tied(tmp_path):
    network = make_network(cvae=True)
    loaded = load_network(write_run(network, tmp_path))
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=0, atol=0)
    assert loaded.vocabulary.weight is loaded.embedding.weight


@pytest.mark.parametrize("name", ["weights.safetensors", "model.json", "tokenizer.model"])
def test_a_damaged_file_is_named(tmp_path, name):
    path = write_run(make_network(), tmp_path) / name
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(PersonaError, match=name):
        load_network(tmp_path)
