"""What a training shows on stderr: a bar on a terminal, a line now and then in a log."""

import math
import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from training.learning.schedule import Record, TrainingState

LINE_SECONDS = 30


class Display:
    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)
        columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}")
        self._live = self._console.is_terminal and not quiet
        self._bar = Progress(*columns, console=self._console, transient=True, refresh_per_second=2)
        self._task = self._bar.add_task("", total=1)
        self._line_at = time.monotonic()

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def say(self, message: str) -> None:
        self._console.print(message, soft_wrap=True)

    def advance(self, state: TrainingState, done: float) -> None:
        left = timedelta(seconds=round(state.seconds * (1 - done) / done))
        rate = state.tokens / max(state.seconds, 1e-3)
        status = f"loss {state.recent_nll / state.recent_tokens:.2f}, {rate:,.0f} tokens/s, {left} left"
        if self._live:
            self._bar.update(self._task, completed=done, description=status)
        elif time.monotonic() - self._line_at >= LINE_SECONDS:
            self._line_at = time.monotonic()
            self.say(f"{done:4.0%} step {state.step}: {status}")

    def validated(self, record: Record, best: bool) -> None:
        self.say(f"step {record['step']}, epoch {record['epoch']:.1f}: {summary(record)}{' (best)' * best}")


def summary(record: Record) -> str:
    perplexity = math.exp(min(record["valid_loss"], 50))
    if "valid_kl" not in record:
        return f"validation perplexity {perplexity:.1f}"
    return (
        f"validation perplexity at most {perplexity:.1f}, KL {record['valid_kl']:.1f} nats, "
        f"{record['active_units']} active units"
    )
