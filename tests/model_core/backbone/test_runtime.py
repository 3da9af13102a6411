import numpy as np
import pytest
import torch

from export.bundle import export_bundle
from export.references import reference_of
from model_core.backbone import litert_backend, prefixes
from model_core.backbone.runtime import BackboneRuntime
from model_core.bundle import TORCHSCRIPT
from model_core.decoding.blocklist import BlockList
from model_core.decoding.search import Search, Searcher
from model_core.engine import Engine
from model_core.network.weights import load_network
from model_core.options import EngineOptions
from model_core.request import Request
from model_core.torch_runtime import backbone_capture
from model_core.torch_runtime.backbone import StepGraph, TorchBackend
from model_core.torch_runtime.torchscript import tracing
from tests.llama import adapted, write_base
from tests.toy import TOPICS, write_run

WORDS = " ".join(TOPICS).split()


def varied_requests(seed, count=14):
    random = np.random.default_rng(seed)

    def text(most):
        return " ".join(random.choice(WORDS, random.integers(1, most)))

    searches = [{}, {}, {"strategy": "paper"}, {"beam_size": 1}, {"strategy": "sample", "seed": 1}]
    return [
        Request(
            post=text(300 if number == 3 else 20),
            history=[text(9) for _ in range(random.integers(3))],
            profile={"name": f"N{number % 3}"},
            max_length=int(random.integers(2, 25)),
            **searches[number % 5],
        )
        for number in range(count)
    ]


def fed_tokens(engine, monkeypatch):
    """A list that gets the number of prompt tokens of each call to the graph."""
    counts, backend = [], engine.searcher.runtime.backend
    step = backend.step

    def counted(inputs, cache):
        counts.append(0 if len(inputs.scored) == len(inputs.tokens) else len(inputs.tokens))
        return step(inputs, cache)

    monkeypatch.setattr(backend, "step", counted)
    return counts


@pytest.fixture(scope="module")
def ungrouped_bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ungrouped")
    base = write_base(folder / "base", num_key_value_heads=6, tie_word_embeddings=False)
    export_bundle(write_run(adapted(base), folder / "run"), folder / "bundle", compact=True)
    return folder / "bundle"


@pytest.mark.parametrize(
    ("bundle", "runtime", "precision"),
    [
        ("character_bundle", "litert", "int8"),
        ("character_bundle", "onnx", "int8"),
        ("character_bundle", "onnx", "fp32"),
        ("ungrouped_bundle", "litert", "int8"),
        ("ungrouped_bundle", "onnx", "int8"),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_a_reply_depends_neither_on_its_batch_nor_on_what_was_cached(
    request, bundle, runtime, precision, seed
):
    folder = request.getfixturevalue(bundle)
    engine, fresh = (Engine(folder, EngineOptions("cpu", runtime, precision, threads=n)) for n in (2, 1))
    jobs = list(map(engine.prepare, varied_requests(seed)))
    search, joined = Search(engine.searcher), {}
    for number, job in enumerate(jobs):
        search.add([job, passing := engine.prepare(Request(post=f"Passing {number}"))])
        joined.update(search.step())
        search.drop({passing})
    while search:
        joined.update(search.step())
    alone = [fresh.searcher.search([job])[0] for job in reversed(jobs)][::-1]
    assert all(alone)
    assert [joined[job] for job in jobs] == engine.searcher.search(jobs) == alone


def test_every_beam_is_scored_as_if_it_had_a_cache_of_its_own(character_bundle):
    engine = Engine(character_bundle, EngineOptions(precision="fp32"))
    job = engine.prepare(Request(post="How is the soup?", strategy="paper", beam_size=5, max_length=30))
    ranked, runtime = engine.searcher.search([job])[0], engine.searcher.runtime
    replies = [[*each.tokens, *[engine.spec.tokenizer.eos] * each.ended] for each in ranked]
    assert len(replies) >= 5
    scores = runtime.score(engine.searcher.encode([job] * len(replies)), replies)
    assert [each.score for each in ranked] == pytest.approx(scores, abs=1e-3)


def test_a_step_can_be_taken_again_with_more_candidates(character_bundle):
    engine = Engine(character_bundle)
    runtime, jobs = engine.searcher.runtime, list(map(engine.prepare, varied_requests(0, 2)))
    state = runtime.step(
        engine.searcher.encode(jobs), np.array([[9, 8], [7, 6]]), np.zeros((2, 2), int), 1
    ).state
    step = runtime.step(state, np.array([[3, 4], [5, 0]]), np.array([[1, 0], [1, -1]]), 2)
    for row in (0, 1):
        np.testing.assert_array_equal(
            runtime.widen(step.state, row, 9).log_probs[0, :, :2], step.log_probs[row]
        )


def test_torchscript_gives_the_replies_of_onnx_and_runs_in_half_precision(character_bundle):
    engines = [
        Engine(character_bundle, EngineOptions("cpu", name, "fp32")) for name in ("onnx", "torchscript")
    ]
    jobs = list(map(engines[0].prepare, varied_requests(0, 5)))
    onnx, script = ([reply.response for reply in engine.answer(jobs)] for engine in engines)
    assert onnx == script
    with tracing():
        traced = torch.jit.load(character_bundle / TORCHSCRIPT)
    assert "cpu" not in str(traced.inlined_graph)
    network = load_network(character_bundle)
    half = BackboneRuntime(TorchBackend("torchscript", traced, "cpu", "fp16"), network.spec)
    assert 0 < reference_of(network).check(half) < 0.02


def test_the_padded_steps_that_cuda_captures_give_the_same_replies(character_bundle, monkeypatch):
    monkeypatch.setattr(backbone_capture, "SHARED_VALUES", 1 << 18)  # so that the longest fit no bucket
    engine = Engine(character_bundle, EngineOptions("cpu", "torchscript"))
    graph = StepGraph(load_network(character_bundle))
    backend = TorchBackend("eager", graph, "cpu", "fp32", capture=True)
    captured = Searcher(BackboneRuntime(backend, engine.spec), BlockList.read())
    jobs = list(map(engine.prepare, varied_requests(1)))
    plain, padded = ([ranked[0] for ranked in each.search(jobs)] for each in (engine.searcher, captured))
    assert [each.text for each in padded] == [each.text for each in plain]
    assert [each.score for each in padded] == pytest.approx([each.score for each in plain], abs=1e-3)
    assert {rows for _, _, rows, *_ in backend.captured.buckets} > {1, 2}


def test_a_persona_and_earlier_turns_are_read_once(character_bundle, monkeypatch):
    engine = Engine(character_bundle)
    counts = fed_tokens(engine, monkeypatch)

    def read(**fields):
        counts.clear()
        engine.answer([job := engine.prepare(Request(description="A baker. " * 9, max_length=2, **fields))])
        return sum(counts), job

    first, job = read(post="Hi")
    assert first == len(job.persona) + len(job.source) + 1
    alone, job = read(post="Ho")
    assert alone == len(job.source) - job.source.index(engine.spec.tokenizer.encode("Ho")[0]) + 1
    second, longer = read(post="Hm", history=["Ho", "Aye"])
    assert second == len(longer.source) - len(job.source)


def test_the_first_step_comes_with_the_prompt_and_posts_of_like_length_are_read_together(
    character_bundle, monkeypatch
):
    engine = Engine(character_bundle)
    posts = ["soup " * 9, "Hi", "Ho ho", "Hm"]
    jobs = [engine.prepare(Request(post=post, min_length=2, max_length=2)) for post in posts]
    engine.answer(jobs[:1])
    counts = fed_tokens(engine, monkeypatch)
    engine.answer(jobs)
    assert [bool(count) for count in counts] == [True, True, False]


@pytest.mark.parametrize("k", [1, 8, 64, 200])
def test_litert_finds_the_best_tokens_of_the_whole_vocabulary(character_bundle, k):
    engine = Engine(character_bundle)
    runtime, jobs = engine.searcher.runtime, list(map(engine.prepare, varied_requests(0, 2)))
    assert runtime.backend.name == "litert"
    tokens, everything = np.array([[9, 8], [7, 6]]), np.tile(np.arange(runtime.vocabulary), (2, 2, 1))
    step = runtime.step(engine.searcher.encode(jobs), tokens, 0 * tokens, k, everything)
    np.testing.assert_array_equal(step.log_probs, -np.sort(-step.target_log_probs)[..., :k])
    np.testing.assert_array_equal(step.log_probs, np.take_along_axis(step.target_log_probs, step.best, 2))
    np.testing.assert_allclose(np.exp(step.target_log_probs).sum(2), 1, rtol=1e-4)


def test_the_prefix_cache_is_bounded_and_posts_do_not_evict_personas():
    cache, data = prefixes.PrefixCache(128), np.zeros((4, 2, 64, 8))
    persona = prefixes.Chunk((0,), 0, True)
    cache.put(persona, data)
    posts = [prefixes.Chunk((0, number), 1, False) for number in range(100)]
    for post in posts:
        cache.put(post, data)
    assert sum(cache.get(post) is not None for post in posts) == prefixes.KEPT // 64
    assert cache.get(persona) is data


def test_long_prompts_are_read_in_parts_while_a_short_request_passes_them(character_bundle, monkeypatch):
    engine = Engine(character_bundle)
    counts, search = fed_tokens(engine, monkeypatch), Search(engine.searcher)
    long = [engine.prepare(Request(post=f"{number} " + "soup " * 700, max_length=2)) for number in range(4)]
    search.add([*long, short := engine.prepare(Request(post="Hi", min_length=3, max_length=3))])
    order = []
    while search:
        counts.clear()
        order += [job for job, _ in search.step()]
        assert sum(counts) <= engine.searcher.runtime.max_prefill + prefixes.CHUNK
    assert order == [short, *long]


def test_admission_counts_tokens_and_always_takes_one(character_bundle):
    engine = Engine(character_bundle)
    engine.searcher.runtime.max_places, search = 1024, Search(engine.searcher)
    short = [engine.prepare(Request(post="Hi")) for _ in range(9)]
    wide = engine.prepare(Request(post="Hi", beam_size=16, max_length=128))
    assert search.fitting(short) == short[:4]
    assert search.fitting([wide, *short]) == [wide]
    search.add(short[:1])
    assert search.fitting([wide, *short]) == []
    assert search.fitting([wide], leaving=short[:1]) == [wide]


def test_the_cache_shrinks_when_its_long_and_many_requests_have_gone(character_bundle):
    engine = Engine(character_bundle)
    runtime = engine.searcher.runtime
    jobs = [engine.prepare(Request(post=post)) for post in ["soup " * 400, *["Hi"] * 8]]
    state = runtime.select(engine.searcher.encode(jobs), np.array([5]))
    state = runtime.step(state, np.array([[7]]), np.array([[0]]), 1).state
    assert (state.data.shape[1], state.data.shape[3]) == (1, 48)


def test_the_tokens_of_dead_beams_leave_their_places_to_new_ones(character_bundle):
    engine = Engine(character_bundle)
    runtime, state = engine.searcher.runtime, engine.searcher.encode([engine.prepare(Request(post="Hi"))])
    prompt = state.entries[0].length
    for step in range(20):
        state = runtime.step(state, np.array([[7, 8, 9]]), np.full((1, 3), step % 3), 1).state
    assert state.entries[0].length == prompt + 21


@pytest.mark.parametrize("runtime", ["litert", "onnx"])
def test_a_caches_memory_is_used_again_and_what_it_held_changes_nothing(character_bundle, runtime):
    engine = Engine(character_bundle, EngineOptions("cpu", runtime))
    jobs = [engine.prepare(Request(post="How is the soup?", max_length=4))]
    expected, held = engine.searcher.search(jobs), [engine.searcher.encode(jobs) for _ in range(2)]
    first, second = (state.data for state in held)
    assert not np.shares_memory(first, second)
    del held[0]
    assert np.shares_memory(engine.searcher.encode(jobs).data, first)
    first[...] = 1e4
    assert engine.searcher.search(jobs) == expected


def test_new_personas_and_turns_are_read_in_one_pass_and_a_shared_persona_once(character_bundle, monkeypatch):
    engine = Engine(character_bundle)
    counts = fed_tokens(engine, monkeypatch)

    jobs = [engine.prepare(Request(description=text, post="Hm", history=["Ho", "Aye"])) for text in "XYZ"]
    engine.searcher.encode(jobs)
    assert counts == [3 * (len(jobs[0].persona) + len(jobs[0].source) + 1)]
    jobs = [engine.prepare(Request(description="A baker.", post=post)) for post in "XYZ"]
    counts.clear()
    engine.searcher.encode(jobs)
    shared, own = counts
    assert shared + own // 3 == len(jobs[0].persona) + len(jobs[0].source) + 1


def test_a_new_request_costs_a_running_batch_no_row(character_bundle, monkeypatch):
    engine = Engine(character_bundle)
    search, backend, rows = Search(engine.searcher), engine.searcher.runtime.backend, []
    first, second = (engine.prepare(Request(post=post, min_length=4, max_length=4)) for post in ("Hi", "Ho"))
    search.add([first])
    search.step()
    step = backend.step
    monkeypatch.setattr(
        backend, "step", lambda inputs, cache: rows.append(len(inputs.slots)) or step(inputs, cache)
    )
    search.add([second])
    search.step()
    search.step()
    assert rows == [1, 1, 2]  # its prompt, the first request's step, and then both


def test_a_long_prompt_gives_the_same_reply_read_against_all_of_its_row(character_bundle, monkeypatch):
    def ranked():
        engine = Engine(character_bundle)
        return engine.searcher.search([engine.prepare(Request(post=" ".join(WORDS * 40), max_length=4))])

    expected = ranked()
    monkeypatch.setattr(litert_backend, "LONG_TEXT", 1 << 20)
    assert ranked() == expected
