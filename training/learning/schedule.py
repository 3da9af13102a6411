"""How far a training has come, and the learning rate and KL weight that go with that."""

import math
from dataclasses import dataclass, field

from training.learning.batches import Position
from training.settings.training import TrainingSettings

DECAY_SHARE = 0.8
LONGEST_WARMUP = 0.1
LOWEST_RATE = 0.01

Record = dict[str, float]


@dataclass
class TrainingState:
    """All that a resumed run needs besides the weights and the optimiser's moments."""

    position: Position = field(default_factory=Position)
    step: int = 0
    pairs: int = 0
    tokens: int = 0
    seconds: float = 0.0
    recent_nll: float = 0.0  # summed since the last validation, like recent_tokens
    recent_tokens: int = 0
    stale: int = 0  # validations since the best one
    history: list[Record] = field(default_factory=list)  # a record of each validation
    finished: bool = False
    keeps_last: bool = False  # the validation is too small to tell which weights are best

    @property
    def best(self) -> Record | None:
        candidates = self.history[-1:] if self.keeps_last else self.history
        return min(candidates, key=lambda record: record["valid_loss"], default=None)


def progress(state: TrainingState, settings: TrainingSettings, epoch_pairs: int) -> float:
    """From 0 to 1, by whichever of the limits on epochs, tokens and time is nearest."""
    by_epochs = state.pairs / (settings.epochs * epoch_pairs)
    by_tokens = state.tokens / (settings.max_tokens or math.inf)
    by_time = state.seconds / (60 * (settings.max_minutes or math.inf))
    return min(1.0, max(by_epochs, by_tokens, by_time))


def learning_rate(step: int, done: float, settings: TrainingSettings) -> float:
    rise = max((step + 1) / max(settings.warmup_steps, 1), done / LONGEST_WARMUP)
    fall = max((1 - done) / DECAY_SHARE, LOWEST_RATE)
    return settings.learning_rate * min(rise, fall, 1.0)


def kl_weight(done: float, settings: TrainingSettings) -> float:
    return 1.0 if done >= settings.kl_anneal_share else done / settings.kl_anneal_share
