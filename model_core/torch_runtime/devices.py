"""What every backend on torch does around a graph."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

DTYPES = {"fp32": torch.float32, "fp16": torch.float16}


def place(graphs: nn.Module, device: str, precision: str) -> nn.Module:
    if device == "cuda":
        torch.backends.cudnn.allow_tf32 = False  # or a recurrent layer in fp32 would not be
    graphs.to(device, DTYPES[precision])
    for module in graphs.modules():
        if isinstance(module, torch.jit.ScriptModule) and module.original_name in ("GRU", "LSTM"):
            _flatten(module, getattr(nn, module.original_name))
    return graphs


def _flatten(traced: nn.Module, kind: type[nn.GRU | nn.LSTM]) -> None:
    """cuDNN wants a layer's weights in one buffer. A trace cannot arrange that, so it borrows a layer's."""
    inputs, recurrent = (getattr(traced, name) for name in ("weight_ih_l0", "weight_hh_l0"))
    layer = kind(inputs.shape[1], recurrent.shape[1], batch_first=True).to(inputs.device, inputs.dtype)
    for name, weight in traced.named_parameters():
        weight.data = layer.get_parameter(name).data.copy_(weight.data)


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
