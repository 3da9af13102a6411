"""What every backend on torch does around a graph."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

DTYPES = {"fp32": torch.float32, "fp16": torch.float16}


@contextmanager
def inference() -> Iterator[None]:
    """TorchScript's optimiser would recompile for new shapes, in the middle of requests."""
    with torch.no_grad(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
        yield


def on_device(given: Tensor | np.ndarray, device: str, precision: str) -> Tensor:
    if isinstance(given, Tensor):
        return given
    dtype = DTYPES[precision] if given.dtype.kind == "f" else None
    return torch.from_numpy(given).to(device, dtype, non_blocking=True)
