"""How much training a model has had."""

import json
from pathlib import Path
from typing import NamedTuple

from training.runs.folder import CONFIG, read_identity
from training.runs.logs import METRICS


class Budget(NamedTuple):
    """Up to the run's last validation."""

    steps: int
    epochs: float
    tokens: int
    minutes: float
    continued: bool  # it began from another model's weights, whose training is not counted


def read_budget(run: Path) -> Budget | None:
    """None for a bundle, and for a run whose log is gone or damaged."""
    if not (run / CONFIG).is_file():
        return None
    continued = bool(read_identity(run)["inputs"].get("init"))
    try:
        last = json.loads((run / METRICS).read_bytes().splitlines()[-1])
        return Budget(last["step"], last["epoch"], last["tokens"], last["seconds"] / 60, continued)
    except (OSError, ValueError, LookupError, TypeError):
        return None
