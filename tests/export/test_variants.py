"""Every model of both papers, trained on the toy corpus, exported, and run on every runtime."""

import itertools
import random

import numpy as np
import pytest

from export.bundle import export_bundle
from model_core.decoding.blocklist import BlockList
from model_core.decoding.search import Search, Searcher
from model_core.decoding.strategies import Beam, Sample, Strategy, Task
from model_core.options import EngineOptions
from model_core.runtime.loading import open_runtime
from model_core.torch_runtime.backend import eager_runtime
from tests.toy import TOPICS, VARIANTS, reply_to, tokenizer, trained_network, write_run

RUNTIMES = {
    "litert": ("litert", "int8"),
    "int8": ("onnx", "int8"),
    "onnx": ("onnx", "fp32"),
    "torchscript": ("torchscript", "fp32"),
}


@pytest.fixture(scope="module", params=VARIANTS)
def searchers(request, tmp_path_factory):
    network, folder = trained_network(**VARIANTS[request.param]), tmp_path_factory.mktemp("variant")
    export_bundle(write_run(network, folder / "run"), folder / "bundle")
    runtimes = {"eager": eager_runtime(network)}
    for name, choice in RUNTIMES.items():
        runtimes[name] = open_runtime(folder / "bundle", network.spec, EngineOptions("cpu", *choice, 1))
    return {name: Searcher(runtime, BlockList([])) for name, runtime in runtimes.items()}


def source(post):
    return tokenizer().join_turns([tokenizer().encode(post)], 24)[0]


def mixed_tasks(searcher):
    rng, words = random.Random(0), " ".join(TOPICS).split()
    return [
        Task(
            source(" ".join(rng.choices(words, k=rng.choice([1, 4, 30])))),
            [rng.randrange(size) for size in searcher.runtime.spec.personas.sizes],
            [Strategy(3), Beam(3), Sample(4)][number % 3],
            rng.randint(3, 9),
            seed=number,
        )
        for number in range(12)
    ]


def texts(found):
    return [[hypothesis.text for hypothesis in ranked] for ranked in found]


@pytest.mark.parametrize("runtime", ["eager", "litert", "int8"])
def test_it_learns_each_personas_reply_to_each_post(searchers, runtime):
    sizes = searchers[runtime].runtime.spec.personas.sizes
    cases = list(itertools.product(TOPICS, itertools.product(*map(range, sizes))))
    found = searchers[runtime].search([Task(source(post), ids, Strategy(3), 12) for post, ids in cases])
    assert [ranked[0].text for ranked in found] == [reply_to(*case) for case in cases]


def test_eager_torchscript_and_onnx_give_the_same_replies(searchers):
    tasks = mixed_tasks(searchers["eager"])
    expected = searchers["eager"].search(tasks)
    for runtime in ("torchscript", "onnx"):
        found = searchers[runtime].search(tasks)
        assert texts(found) == texts(expected)
        np.testing.assert_allclose([r[0].score for r in found], [r[0].score for r in expected], atol=1e-3)


@pytest.mark.parametrize("runtime", ["eager", *RUNTIMES])
def test_a_reply_is_the_same_alone_in_a_batch_and_joining_one(searchers, runtime):
    searcher = searchers[runtime]
    tasks = mixed_tasks(searcher)
    search, joined = Search(searcher), {}
    for task in tasks:
        search.add([task])
        joined |= dict(search.step())
    while search:
        joined |= dict(search.step())
    alone = [searcher.search([task])[0] for task in tasks]
    for together in (searcher.search(tasks), [joined[task] for task in tasks]):
        assert texts(together) == texts(alone)
        # int8 agrees to the last bit of each score.
        assert runtime not in ("litert", "int8") or together == alone
