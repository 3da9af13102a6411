import numpy as np
import pytest
import torch

from export.bundle import export_bundle
from export.screen_fitting import choose_shortlist, find_leads, fit_screen
from export.screening import ScreenedVocabulary
from model_core.architecture import Architecture
from model_core.checkpoint import ModelSpec
from model_core.network.network import Network
from model_core.personas import Personas
from model_core.request import Request
from model_core.subwords import Subwords
from model_core.torch_runtime.graphs import WholeVocabulary
from persona_serve import Responder
from tests.toy import SIZES, tokenizer, trained_network, write_run


def zipf(vocabulary):
    return -1.5 * torch.arange(1, vocabulary + 1).log()


@pytest.fixture(scope="module")
def heads():
    torch.manual_seed(0)
    layer = torch.nn.Linear(16, 2000).requires_grad_(False)
    topics = torch.randn(40, 16)
    layer.weight[:], layer.bias[:] = (
        0.4 * topics[torch.arange(2000) % 40] + 0.05 * torch.randn(2000, 16),
        zipf(2000) / 2,
    )
    features = torch.randn(4000, 16)
    shortlist = layer(features).softmax(-1).square().sum(0).topk(256).indices
    screen = fit_screen(layer, features, shortlist, 64)
    units = torch.nn.Linear(16, 320).requires_grad_(False)
    units.weight[:], units.bias[:] = screen.weight, screen.bias
    whole = WholeVocabulary(layer)
    return whole, ScreenedVocabulary(screen, units, whole, torch.zeros(2000).bool()), screen.shortlist


def test_the_groups_make_up_for_the_tokens_left_out(heads):
    whole, screened, shortlist = heads
    features, probes = torch.randn(200, 2, 16), shortlist.expand(200, 2, -1)
    exact, found = whole(features, 1, probes)[2], screened(features, 1, probes, torch.zeros(200, 2).long())[2]
    assert (found - exact).abs().mean() < 0.2 * (exact.log_softmax(-1) - exact).abs().mean()


def test_a_rare_token_is_found_where_its_group_becomes_likely(heads):
    whole, screened, shortlist = heads
    features, probes = 1.5 * torch.randn(4000, 1, 16), torch.empty(4000, 1, 0, dtype=torch.long)
    best, values, _ = whole(features, 4, probes)
    rare = ~torch.isin(best, shortlist) & (values > values[..., :1] - 1)
    assert rare.sum() >= 10
    assert (screened(features, 4, probes, torch.zeros(4000, 1).long())[0] == best)[rare].float().mean() > 0.9


def test_the_token_before_a_rare_one_is_a_lead():
    network = trained_network(kind="seq2seq")
    well, comma, _, soup = tokenizer().encode("Well, the soup")
    leads = find_leads(network, torch.tensor([token for token in range(len(tokenizer())) if token != comma]))
    assert leads[[well, comma, Subwords.eos]].tolist() == [True, True, False]
    assert not find_leads(network, torch.tensor([t for t in range(len(tokenizer())) if t != soup]))[well]


def test_the_shortlist_takes_in_what_follows_its_tokens():
    network = trained_network(kind="seq2seq")
    well, comma, *_ = tokenizer().encode("Well, the soup")
    only_well = 5 * torch.nn.functional.normalize(network.vocabulary.weight[[well]].detach())
    assert comma not in network.vocabulary(only_well)[0].topk(6).indices
    with torch.no_grad():
        assert {well, comma} <= set(choose_shortlist(network, only_well, 8).tolist())


@pytest.fixture(scope="module")
def screened_bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("screened")
    torch.manual_seed(0)
    network = Network(ModelSpec(Architecture(**SIZES), Personas("seq2seq"), Subwords.learn(texts(), 2200)))
    network.vocabulary.bias.data = zipf(2200).roll(300)
    export_bundle(write_run(network, folder / "run"), folder / "bundle", shortlist=1024)
    return folder / "bundle"


def texts():
    random = np.random.default_rng(0)
    return [" ".join("".join(random.choice(list("abcdefghij"), 4)) for _ in range(8)) for _ in range(800)]


@pytest.mark.parametrize("runtime", ["litert", "onnx"])
@pytest.mark.parametrize("firsts", [(2190, 2195), (290, 300)], ids=["rare", "rare and listed"])
def test_a_screened_bundle_scores_rare_and_listed_tokens_in_one_step(screened_bundle, runtime, firsts):
    targets, fed = np.array([[range(first, first + 5)] for first in firsts]), np.full((2, 1), Subwords.bos)
    steps = []
    for options in ({"runtime": runtime}, {"precision": "fp32"}):
        own = Responder(screened_bundle, **options).engines[0].searcher.runtime
        steps.append(own.step(own.encode([[Subwords.eos]] * 2, [[]] * 2), fed, 0 * fed, 2, targets))
    np.testing.assert_allclose(steps[0].target_log_probs, steps[1].target_log_probs, atol=0.02)
    np.testing.assert_allclose(steps[0].log_probs, steps[1].log_probs, atol=0.02)


@pytest.mark.parametrize("runtime", ["litert", "onnx"])
@pytest.mark.parametrize("fields", [{"n": 3}, {"beam_size": 2}, {"strategy": "sample", "seed": 1}])
def test_a_screened_bundle_ignores_its_batch(screened_bundle, runtime, fields):
    responder = Responder(screened_bundle, runtime=runtime, threads=2)
    requests = [{"post": text[: 5 + 3 * n], "max_length": 6, **fields} for n, text in enumerate(texts()[:11])]
    assert responder.respond_many(requests) == [responder.respond(**request) for request in requests]
    jobs = [responder.engines[0].prepare(Request(**request)) for request in requests]
    search = responder.engines[0].searcher.search
    assert search(jobs) == [search([job])[0] for job in jobs]
