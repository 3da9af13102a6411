"""Opening ONNX Runtime's sessions."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import onnxruntime

from model_core.errors import PersonaError

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def session_options(threads: int, spins: bool) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads
    # Each session has its own threads, and those that spin while idle take cores from the others.
    if spins:
        options.add_session_config_entry("session.intra_op.spin_duration_us", "500")
    else:
        options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def open_session(
    path: Path, options: onnxruntime.SessionOptions, device: str
) -> onnxruntime.InferenceSession:
    if device == "cpu":
        return onnxruntime.InferenceSession(path, options, providers=[CPU], enable_fallback=False)
    if CUDA not in onnxruntime.get_available_providers():
        raise PersonaError("This ONNX Runtime has no CUDA provider. Replace it with onnxruntime-gpu.")
    with redirect_stdout(sys.stderr):  # it prints its failures, and stdout may be carrying replies
        onnxruntime.preload_dlls()
        session = onnxruntime.InferenceSession(path, options, providers=[(CUDA, {"use_tf32": 0}), CPU])
    if CUDA not in session.get_providers():
        raise PersonaError(
            "ONNX Runtime did not load CUDA. It needs CUDA 13 and cuDNN 9: pip install '.[cuda]'"
        )
    session.disable_fallback()
    return session
