"""As much of the CUDA paths as a CPU can run. `python -m benchmarks.cuda` checks the rest on a GPU."""

import pytest
import torch

from export.references import reference_of
from model_core.bundle import TORCHSCRIPT
from model_core.engine import Engine
from model_core.errors import PersonaError
from model_core.network.weights import load_network
from model_core.options import EngineOptions
from model_core.runtime import loading
from model_core.runtime.onnx_backend import BoundOnnxBackend
from model_core.runtime.recurrent import RecurrentRuntime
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
