"""The processes that train together, and the hardware of this one. A lone process works the same way."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from model_core.errors import PersonaError
from model_core.options import usable_cores
from training.settings.training import TrainingSettings

PATIENCE = timedelta(hours=2)  # the others wait this long while the first prepares a large corpus


@dataclass(frozen=True)
class Distributed:
    device: torch.device
    bf16: bool = False
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader writes to the run and to the terminal."""
        return self.rank == 0

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def wrap_ddp(self, network: nn.Module) -> nn.Module:
        """The network, with its gradients averaged over the processes."""
        return DistributedDataParallel(network) if self.size > 1 else network

    def sum(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values

    def broadcast(self, values: Tensor) -> None:
        if self.size > 1:
            distributed.broadcast(values, 0)

    def max(self, values: Sequence[float]) -> list[float]:
        """Each value's maximum over the processes, so that all take the same decisions."""
        if self.size == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return shared.tolist()

    @contextmanager
    def leader_first(self) -> Iterator[None]:
        """The others enter the block once the leader has left it."""
        if not self.leads:
            self.max([0])
        yield
        if self.leads:
            self.max([0])


@contextmanager
def assemble(settings: TrainingSettings) -> Iterator[Distributed]:
    """Join the processes that torchrun started, if it started this one."""
    if "OMP_NUM_THREADS" not in os.environ:  # torch counts the host's cores, not a container's
        torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    device = choose_device(settings.device)
    bf16 = has_bf16(device) if settings.precision == "auto" else settings.precision == "bf16"
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Distributed(device, bf16)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield Distributed(device, bf16, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def choose_device(wanted: str) -> torch.device:
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index, count = int(os.environ.get("LOCAL_RANK", 0)), torch.cuda.device_count()
    if index >= count:
        raise PersonaError(
            f"This training needs {index + 1} CUDA device(s) and torch sees {count}. "
            "Install a CUDA build of torch, start fewer processes, or add --set training.device=cpu."
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies bf16 itself. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
