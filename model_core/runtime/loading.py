"""Choosing a backend for a bundle."""

import ctypes
import logging
import sys
from importlib.util import find_spec
from pathlib import Path

from model_core.backbone.runtime import BackboneRuntime
from model_core.bundle import SMALL_GRAPH, litert_file
from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from model_core.options import EngineOptions, usable_cores
from model_core.runtime.recurrent import RecurrentRuntime
from model_core.runtime.runtime import Runtime

log = logging.getLogger("persona")

PRECISIONS = {  # the first is the default
    ("litert", "cpu"): ("int8",),
    ("onnx", "cpu"): ("int8", "fp32"),
    ("onnx", "cuda"): ("fp32",),
    ("torchscript", "cpu"): ("fp32",),
    ("torchscript", "cuda"): ("fp16", "fp32"),
}


def open_runtime(folder: Path, spec: ModelSpec, options: EngineOptions) -> Runtime:
    if options.device != "auto":
        return _open_on(options.device, folder, spec, options)
    if options.runtime != "litert" and gpu_present():
        try:
            return _open_on("cuda", folder, spec, options)
        except PersonaError as error:
            log.warning("Using the CPU, though there is a GPU: %s", error)
    return _open_on("cpu", folder, spec, options)


def gpu_present() -> bool:
    """Asks the driver, so that a machine without a GPU never pays for importing torch."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return bool(driver.cuInit(0) == 0)


def _open_on(device: str, folder: Path, spec: ModelSpec, options: EngineOptions) -> Runtime:
    if device == "cuda" and not gpu_present():
        raise PersonaError(
            "CUDA did not load: there is no NVIDIA driver or no visible GPU. Use --device cpu."
        )
    runtime = (
        _fastest(device, folder, spec, options.precision) if options.runtime == "auto" else options.runtime
    )
    if runtime == "litert" and device != "cpu":
        raise PersonaError("litert runs only on the CPU. Use --runtime auto.")
    offered = PRECISIONS[runtime, device]
    precision = offered[0] if options.precision == "auto" else options.precision
    if precision not in offered:
        raise PersonaError(f"{runtime} on {device} has no {precision}. Use {' or '.join(offered)}.")
    threads = options.threads or usable_cores()
    if runtime == "litert":
        return _open_litert(folder, spec, threads)
    if runtime == "onnx":
        return _tried(_open_onnx(folder, spec, device, precision, threads))
    if find_spec("torch") is None or (device == "cuda" and not _torch_has_cuda()):
        raise PersonaError(
            f"TorchScript needs a build of torch that runs on {device}: pip install '.[torch]'"
        )
    from model_core.torch_runtime.torchscript import open_torchscript

    return _tried(open_torchscript(folder, spec, device, precision, threads))


def _fastest(device: str, folder: Path, spec: ModelSpec, precision: str) -> str:
    if device == "cuda":
        return "torchscript" if _torch_has_cuda() else "onnx"
    if precision not in ("auto", "int8") or not (graph := folder / litert_file("step")).exists():
        return "onnx"
    return "litert" if spec.base or graph.stat().st_size > SMALL_GRAPH else "onnx"


def _open_litert(folder: Path, spec: ModelSpec, threads: int) -> Runtime:
    from model_core.backbone import litert_backend as backbone
    from model_core.runtime.litert_backend import LiteRtBackend

    if spec.base:
        return BackboneRuntime(backbone.LiteRtBackend(folder, threads), spec)
    return RecurrentRuntime(LiteRtBackend(folder, threads), spec)


def _open_onnx(folder: Path, spec: ModelSpec, device: str, precision: str, threads: int) -> Runtime:
    from model_core.backbone import onnx_backend as backbone
    from model_core.runtime.onnx_backend import BoundOnnxBackend, OnnxBackend

    if spec.base:
        return BackboneRuntime(backbone.OnnxBackend(folder, precision, threads, device), spec)
    kind = BoundOnnxBackend if device == "cuda" else OnnxBackend
    return RecurrentRuntime(kind(folder, precision, threads, device), spec)


def _tried(runtime: Runtime) -> Runtime:
    """CUDA's libraries load on first use, so only a step shows that they are all there."""
    if runtime.backend.device == "cuda":
        source, persona = runtime.spec.blank_prompt()
        try:
            runtime.score(runtime.encode([source], [persona]), [[runtime.spec.tokenizer.eos]])
        except Exception as error:  # each runtime has its own kinds
            raise PersonaError(f"The first step on CUDA failed: {error}. Use --device cpu.") from error
    return runtime


def _torch_has_cuda() -> bool:
    if find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()
