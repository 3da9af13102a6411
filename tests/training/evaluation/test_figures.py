"""Each metric against a case worked out by hand, by quadrature or by a textbook formula."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, kl_divergence

from model_core.subwords import Subwords
from model_core.torch_runtime.backend import eager_runtime
from tests.toy import make_network, write_run
from training.corpus.corpus import Pairs
from training.evaluation.estimates import bootstrap, by_halves, paired_difference
from training.evaluation.examples import Encoded, Example
from training.evaluation.generation import copy_figures, variety_figures
from training.evaluation.likelihood import Posterior, nll_from_posterior, nll_from_prior
from training.evaluation.model import Model
from training.evaluation.prediction import (
    Predictions,
    latent_figures,
    likelihood_figures,
    mismatch_figures,
    unlike,
)

PAIRS = [
    Encoded([270, 271, Subwords.eos], (1, 2), [280, 281, 280, Subwords.eos]),
    Encoded([272, Subwords.eos], (3, 1), [280, Subwords.eos]),
]


def values(figures):
    return {key: estimate.value for key, estimate in figures.items()}


def tensors(pair):
    return [torch.tensor([part]) for part in pair[:3]]


@torch.no_grad()
def test_perplexities_of_a_model_with_known_probabilities(tmp_path):
    network = make_network(tie_embeddings=False)
    network.vocabulary.weight.zero_()
    network.vocabulary.bias.fill_(-60)
    the, soup = network.spec.tokenizer.encode("the soup")
    network.vocabulary.bias[[the, soup, Subwords.eos]] = torch.tensor([1 / 2, 1 / 4, 1 / 4]).log()
    # The replies cost 1 + 2 + 1 + 2 = 6 bits and 1 + 2 = 3 bits; they have 3 words and 1.
    examples = [Example(["Hi"], {}, reply) for reply in ("the soup the", "the")]
    true = Predictions(Model(write_run(network, tmp_path)), examples)
    assert values(likelihood_figures(true)) == pytest.approx(
        {
            "perplexity": 2 ** (9 / 6),
            "bits_per_character": 9 / 15,
            "paper_coarse": 2 ** ((6 / 5 + 3 / 3) / 2),
            "paper_fine": (2 ** (6 / 5) + 2 ** (3 / 3)) / 2,
        },
        abs=1e-5,
    )


@torch.no_grad()
def test_wrong_persona_and_wrong_post_are_the_rise_when_two_pairs_swap_them(tmp_path):
    network = make_network()
    for weight in network.parameters():
        weight *= 3
    examples = [
        Example(["the soup"], {"speaker": "Ada"}, "the soup the"),
        Example(["soup"], {"speaker": "Bo"}, "the"),
    ]
    predictions = Predictions(Model(write_run(network, tmp_path)), examples)
    figures, pairs = values(mismatch_figures(predictions)), predictions.pairs
    true = sum(network(*tensors(pair)).nll.item() for pair in pairs)
    for key, part in (("wrong_persona", "persona"), ("wrong_post", "source")):
        swapped = [a._replace(**{part: getattr(b, part)}) for a, b in (pairs, pairs[::-1])]
        wrong = sum(network(*tensors(pair)).nll.item() for pair in swapped)
        assert abs(wrong - true) > 0.05
        assert figures[key] == pytest.approx(math.exp(wrong / 6) / math.exp(true / 6) - 1, abs=1e-4)


@torch.no_grad()
def test_a_cvaes_likelihood_and_losses_agree_with_integration_over_z():
    network = make_network(cvae=True, latent_size=1)
    network.bridge.weight[:, 0] *= 25  # z matters
    network.embedding.weight *= 5
    network.latent.recognition_network.bias += torch.tensor([0.8, 0.7])  # and q is not the prior
    grid, expected = torch.linspace(-9, 9, 721)[:, None], []
    for pair in PAIRS:
        source, persona, target = (part.expand(len(grid), -1) for part in tensors(pair))
        context, condition = network.encode(source, persona)
        gaussians = network.latent.prior(condition), network.posterior(target, condition)
        prior, posterior = (Normal(mean[0], (log_variance[0] / 2).exp()) for mean, log_variance in gaussians)
        p, q = (gaussian.log_prob(grid)[:, 0].softmax(0).double() for gaussian in (prior, posterior))
        nll = network.nll(context, network.start(condition, grid), target).double()
        bow = -network.latent.bow_network(torch.cat([grid, condition], 1)).log_softmax(1)[:, pair.target[:-1]]
        exact = -(p * (-nll).exp()).sum().log()
        expected.append([exact, (q * nll).sum(), (q * bow.sum(1)).sum(), kl_divergence(posterior, prior)[0]])
    exact, reconstruction, bow, kl = np.array(expected).T
    assert (reconstruction + kl - exact).min() > 0.2  # so the ELBO could not pass for the likelihood
    found = nll_from_posterior(network, PAIRS * 16, 150)
    means = [part.reshape(16, 2).mean(0) for part in found]
    assert np.array(means) == pytest.approx(np.array([exact, reconstruction, bow, kl]), abs=0.06)
    by_prior = nll_from_prior(eager_runtime(network), PAIRS * 16, 150)
    assert by_prior.reshape(16, 2).mean(0) == pytest.approx(exact, abs=0.06)


def test_latent_figures_are_means_over_replies():
    kl = np.array([[2, 0.015, 0.03], [4, 0, 0]])
    posterior = Posterior(np.zeros(2), np.array([10.0, 20.0]), np.array([30.0, 50.0]), kl)
    assert values(latent_figures(posterior)) == pytest.approx(
        {"reconstruction": 15, "kl": 3.0225, "elbo": -18.0225, "bow": 40, "active_units": 2}
    )


def test_variety_counts_words_without_case_or_punctuation():
    figures = values(variety_figures(["I don't know.", "I don't know.", "i know", "Yes!"]))
    assert figures == pytest.approx({"distinct_1": 4 / 9, "distinct_2": 3 / 5, "commonest_reply": 2 / 4})


def test_variety_counts_each_japanese_character_as_a_word():
    figures = values(variety_figures(["はいはい", "OKはい"]))
    assert (figures["distinct_1"], figures["distinct_2"]) == pytest.approx((3 / 7, 3 / 5))


def test_only_whole_long_training_replies_count_as_copied():
    post, long, short = list(range(300, 309)), list(range(310, 320)), [330, 331]
    offsets, persona = np.array([0, 9, 19, 21]), np.zeros((2, 0))
    train = Pairs(np.array(post + long + short), offsets, np.array([-1, 0, 1]), np.array([1, 2]), persona)
    replies = [long, long, long[:9], [*long[:9], 5], post, short]
    assert values(copy_figures(replies, train)) == {"copied": 2 / 5}
    assert copy_figures([short], train) == {}


@pytest.mark.parametrize("resample", [bootstrap, by_halves])
def test_an_interval_of_a_mean_is_the_textbook_one(resample):
    data = np.random.default_rng(1).random(400)
    margin = 1.96 * data.std() / 20
    value, low, high = resample(lambda rows: data[rows].mean(), 400)
    assert (value - low, high - value) == pytest.approx((margin, margin), rel=0.12)


@pytest.mark.parametrize("resample", [bootstrap, by_halves])
def test_a_paired_difference_has_the_textbook_interval_however_much_the_pairs_vary(resample):
    shared, gain = np.random.default_rng(1).random((2, 400)) * [[0.8], [0.02]]
    first, second = (resample(lambda rows, d=d: d[rows].mean(), 400) for d in (shared + gain, shared))
    margin = 1.96 * gain.std() / 20
    value, low, high = paired_difference(first, second)
    assert value == pytest.approx(gain.mean())
    assert (value - low, high - value) == pytest.approx((margin, margin), rel=0.12)


@pytest.mark.parametrize("replies", ["abcdefg", "aabbcc", "a", "aaab", "abcdefghijklmnopqrstuvwxyz"])
def test_the_interval_of_the_commonest_reply_holds_its_estimate(replies):
    value, low, high = variety_figures(list(replies))["commonest_reply"]
    assert low <= value == max(map(replies.count, replies)) / len(replies) <= high


@given(st.lists(st.integers(0, 3), min_size=1, max_size=30))
def test_a_wrong_partner_always_differs(keys):
    others = unlike(keys)
    assert (others is None) == (len(set(keys)) == 1)
    assert others is None or all(keys[other] != key for key, other in zip(keys, others, strict=True))
