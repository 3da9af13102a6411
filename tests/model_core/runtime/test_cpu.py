import shutil
import subprocess
import sys
import threading

import pytest

from model_core.bundle import write_manifest
from model_core.decoding.search import LEAST_SHARE, Search
from model_core.engine import Engine
from model_core.errors import PersonaError
from model_core.options import EngineOptions
from model_core.request import Request
from model_core.runtime import loading
from tests.toy import TOPICS


def jobs_for(engine, count):
    posts = [f"{list(TOPICS)[number % len(TOPICS)]}{'!' * number}" for number in range(count)]
    return [engine.prepare(Request(post=post, speaker=1 + len(post) % 2)) for post in posts]


def test_litert_is_the_default_for_a_large_model_whose_bundle_has_its_graphs(
    speaker_bundle, tmp_path, monkeypatch
):
    assert Engine(speaker_bundle, EngineOptions("cpu")).describe()["runtime"] == "onnx"
    monkeypatch.setattr(loading, "SMALL_GRAPH", 0)
    assert Engine(speaker_bundle, EngineOptions("cpu")).describe()["runtime"] == "litert"
    older = shutil.copytree(
        speaker_bundle, tmp_path / "older", ignore=shutil.ignore_patterns("*.litert", "manifest.*")
    )
    write_manifest(older)
    assert Engine(older, EngineOptions("cpu")).describe()["runtime"] == "onnx"
    with pytest.raises(PersonaError, match="persona export"):
        Engine(older, EngineOptions("cpu", "litert"))


@pytest.mark.parametrize("runtime", ["litert", "onnx"])
@pytest.mark.parametrize(("threads", "shares", "used"), [(1, 3, 1), (2, 1, 1), (2, 3, 2)])
def test_a_large_batch_is_shared_among_threads(speaker_bundle, monkeypatch, runtime, threads, shares, used):
    engine, step, seen = (
        Engine(speaker_bundle, EngineOptions("cpu", runtime, threads=threads)),
        Search.step,
        set(),
    )
    jobs = jobs_for(engine, shares * LEAST_SHARE)
    alone = [engine.answer([job])[0] for job in jobs]
    monkeypatch.setattr(Search, "step", lambda search: seen.add(threading.get_ident()) or step(search))
    assert engine.answer([*jobs, jobs[0]]) == [*alone, alone[0]]
    assert len(seen) == used


@pytest.mark.parametrize("in_caller", [True, False])
def test_a_failure_on_any_thread_reaches_the_caller(speaker_bundle, monkeypatch, in_caller):
    engine, step = Engine(speaker_bundle, EngineOptions("cpu", threads=2)), Search.step
    caller, jobs = threading.current_thread(), jobs_for(engine, 2 * LEAST_SHARE)

    def failing(search):
        if (threading.current_thread() is caller) == in_caller:
            raise MemoryError
        return step(search)

    monkeypatch.setattr(Search, "step", failing)
    with pytest.raises(MemoryError):
        engine.answer(jobs)
    monkeypatch.undo()
    assert all(reply.response for reply in engine.answer(jobs))


def test_a_thread_that_outlives_the_main_one_can_answer_a_batch(speaker_bundle):
    code = """
import sys, threading
from persona_serve import Responder

def work():
    threading.main_thread().join()
    print(len(responder.respond_many({"post": f"Hello {n}"} for n in range(16))))

responder = Responder(sys.argv[1], threads=2)
threading.Thread(target=work).start()
"""
    done = subprocess.run([sys.executable, "-c", code, speaker_bundle], capture_output=True, text=True)
    assert done.stdout == "16\n", done.stderr
