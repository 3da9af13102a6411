"""How and where a bundle is run."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from model_core.errors import PersonaError

Device = Literal["auto", "cpu", "cuda"]
RuntimeName = Literal["auto", "litert", "onnx", "torchscript"]
Precision = Literal["auto", "int8", "fp32", "fp16"]
StrategyName = Literal["beam", "paper", "sample"]
Source = Literal["line", "generated"]


@dataclass(frozen=True)
class EngineOptions:
    device: Device = "auto"
    runtime: RuntimeName = "auto"
    precision: Precision = "auto"
    threads: int | None = None
    block_list: Path | None = None
    """Replaces the built-in block list."""
    block_extra: Path | None = None
    """Adds to the block list."""
    source: Source | None = None
    """For a bundle with authored lines, the only kind of reply that is given."""
    min_match: float | None = None
    """Replaces the one that a bundle with authored lines was exported with."""

    def __post_init__(self) -> None:
        for name, choices in (("device", Device), ("runtime", RuntimeName), ("precision", Precision)):
            if getattr(self, name) not in get_args(choices):
                raise PersonaError(
                    f"Unknown {name} {getattr(self, name)!r}. Valid: {', '.join(get_args(choices))}."
                )
        if self.source not in (None, *get_args(Source)):
            raise PersonaError(f"Unknown source {self.source!r}. Valid: {', '.join(get_args(Source))}.")
        if self.min_match is not None and not 0 <= self.min_match <= 1:
            raise PersonaError(f"min_match is {self.min_match}; it must be from 0 to 1.")
        if self.threads is not None and self.threads < 1:
            raise PersonaError(f"threads is {self.threads}; it must be at least 1.")


def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may use: its affinity, capped by a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, then v1
        if (cgroup / files[0]).is_file():
            quota, period = " ".join((cgroup / name).read_text() for name in files).split()
            if quota not in ("max", "-1"):
                return min(cores, math.ceil(int(quota) / int(period)))
    return cores
