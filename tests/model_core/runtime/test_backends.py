"""As much of the CUDA paths as a CPU can run. `python -m benchmarks.cuda` checks the rest on a GPU."""

import os
import subprocess
import sys
import tomllib
import warnings
from pathlib import Path

import onnxruntime
import pytest
import torch
from packaging.requirements import Requirement

from export.references import reference_of
from model_core.bundle import TORCHSCRIPT
from model_core.decoding.blocklist import BlockList
from model_core.decoding.search import Searcher
from model_core.engine import Engine
from model_core.errors import PersonaError
from model_core.network.weights import load_network
from model_core.options import EngineOptions
from model_core.request import Request
from model_core.runtime import loading, onnx_backend, sessions
from model_core.runtime.onnx_backend import BoundOnnxBackend
from model_core.runtime.recurrent import RecurrentRuntime
from model_core.torch_runtime import capture
from model_core.torch_runtime.backend import TorchBackend
from model_core.torch_runtime.torchscript import tracing

without_gpu = pytest.mark.skipif(loading.gpu_present(), reason="this machine has a GPU")


@pytest.fixture(params=["speaker_bundle", "profile_bundle"])
def folder(request):
    return request.getfixturevalue(request.param)


def difference(folder, backend):
    torch.manual_seed(0)
    network = load_network(folder)
    return reference_of(network).check(RecurrentRuntime(backend, network.spec))


def script(folder):
    with tracing():
        return torch.jit.load(folder / TORCHSCRIPT)


def test_io_binding_gives_the_checkpoints_results(folder):
    assert difference(folder, BoundOnnxBackend(folder, "fp32", 1, "cpu")) < 1e-4


@pytest.mark.parametrize(("precision", "limit"), [("fp32", 1e-4), ("fp16", 0.02)])
def test_the_padded_buckets_of_cuda_graphs_give_the_checkpoints_results(folder, precision, limit):
    assert (
        difference(folder, TorchBackend("torchscript", script(folder), "cpu", precision, capture=True))
        < limit
    )


def test_a_trace_names_no_device(folder):
    traced = script(folder)
    for graph in ("encode", "step", "select", "join"):
        code = str(getattr(traced, graph).inlined_graph)
        assert "aten::" in code
        assert "Device" not in code


@without_gpu
@pytest.mark.parametrize("runtime", ["auto", "onnx", "torchscript"])
@pytest.mark.parametrize("driver", [False, True])
def test_asking_for_cuda_fails_when_it_does_not_load(speaker_bundle, monkeypatch, runtime, driver):
    monkeypatch.setattr(loading, "gpu_present", lambda: driver)
    with pytest.raises(PersonaError, match=r"(?i)cuda"):
        Engine(speaker_bundle, EngineOptions("cuda", runtime))


@without_gpu
def test_auto_says_why_it_left_a_gpu_unused(speaker_bundle, monkeypatch, caplog):
    monkeypatch.setattr(loading, "gpu_present", lambda: True)
    assert Engine(speaker_bundle).describe()["device"] == "cpu"
    assert "Using the CPU" in caplog.text


def test_torch_is_kept_from_compiling_kernels():
    code = "import model_core, torch._native.common_utils as u; assert u.check_native_jit_disabled()"
    environment = {name: value for name, value in os.environ.items() if name != "TORCH_DISABLE_NATIVE_JIT"}
    assert subprocess.run([sys.executable, "-c", code], env=environment, check=False).returncode == 0


@without_gpu
def test_onnx_runtimes_complaints_stay_off_stdout(speaker_bundle, monkeypatch, capsys):
    monkeypatch.setattr(loading, "gpu_present", lambda: True)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [sessions.CUDA, sessions.CPU])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load cuDNN"))
    with warnings.catch_warnings(action="ignore"):
        Engine(speaker_bundle)
    printed = capsys.readouterr()
    assert (printed.out, "cuDNN" in printed.err) == ("", True)


def test_auto_leaves_a_gpu_that_opens_but_fails_its_first_step(speaker_bundle, monkeypatch, caplog):
    def fail(*_):
        raise RuntimeError("libcudnn.so.9 is missing")

    opened = onnx_backend.open_session
    monkeypatch.setattr(loading, "gpu_present", lambda: True)
    monkeypatch.setattr(onnx_backend, "open_session", lambda path, options, _: opened(path, options, "cpu"))
    monkeypatch.setattr(BoundOnnxBackend, "run", fail)
    assert Engine(speaker_bundle, EngineOptions(runtime="onnx")).describe()["device"] == "cpu"
    assert "libcudnn.so.9 is missing" in caplog.text


@pytest.mark.parametrize("kept", [2, 128])
def test_mixed_strategies_share_few_buckets_captured_one_at_a_time(speaker_bundle, monkeypatch, kept):
    locked = []
    monkeypatch.setattr(capture, "BUCKETS_KEPT", kept)
    monkeypatch.setattr(capture.Bucket, "capture", lambda *_: locked.append(capture.CAPTURING.locked()))
    engine = Engine(speaker_bundle, EngineOptions("cpu", "onnx", "fp32"))
    backend = TorchBackend("torchscript", script(speaker_bundle), "cpu", "fp32", capture=True)
    searches = [{"beam_size": size} for size in range(1, 17)] + [{"strategy": "sample", "seed": 1}]
    jobs = [engine.prepare(Request(post="How is the soup?", speaker=1, **each)) for each in searches]
    found = Searcher(RecurrentRuntime(backend, engine.spec), BlockList.read()).search(jobs)
    assert [ranked[0].text for ranked in found] == [reply.response for reply in engine.answer(jobs)]
    assert locked == [True] * min(kept, len(capture.BEAMS))


@pytest.mark.parametrize(
    "machine", [("linux", "x86_64"), ("linux", "aarch64"), ("win32", "AMD64"), ("darwin", "arm64")]
)
def test_the_cuda_extra_never_installs_both_onnx_runtimes(machine):
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    wanted = map(Requirement, project["dependencies"] + project["optional-dependencies"]["cuda"])
    platform = dict(zip(("sys_platform", "platform_machine"), machine, strict=True))
    names = {each.name for each in wanted if not each.marker or each.marker.evaluate(platform)}
    assert len(names & {"onnxruntime", "onnxruntime-gpu"}) == 1
