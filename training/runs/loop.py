"""The training loop: step, validate, keep the best, checkpoint."""

import math
import time
from pathlib import Path

from model_core.errors import PersonaError
from model_core.network.weights import save_weights
from training.learning.learner import Learner
from training.learning.schedule import TrainingState, kl_weight, learning_rate, progress
from training.learning.validation import Validation
from training.runs.display import Display
from training.runs.folder import save_checkpoint
from training.runs.interrupts import Interrupted, deferred_signals
from training.runs.logs import write_logs

# Tokens trained for each one validated. Scoring costs a third of training, so it takes about 5% of the time.
TRAINED_PER_VALIDATED = 6


class Loop:
    def __init__(
        self, run: Path, learner: Learner, validation: Validation, state: TrainingState, display: Display
    ) -> None:
        self.run, self.learner, self.validation, self.state = run, learner, validation, state
        self.display, self.dist, self.batches = display, learner.dist, learner.batches
        self.settings = self.batches.settings
        wanted = min(self.settings.validate_every, self.batches.epoch_tokens)
        self._validate_every = max(wanted, TRAINED_PER_VALIDATED * validation.tokens)
        self._saved_at, self._logged = state.seconds, len(state.history)

    @property
    def done(self) -> float:
        return progress(self.state, self.settings, len(self.batches.pairs))

    def train(self) -> None:
        """Until a limit is reached or validation stops improving. Raises Interrupted on a signal."""
        state = self.state
        began = time.monotonic() - state.seconds
        with deferred_signals() as signals:
            for indices, position in self.batches.following(state.position):
                nll, tokens = self.learner.step(indices, state.step, self.done, position.epoch)
                self._require_finite(nll)
                state.position, state.step, state.pairs = position, state.step + 1, state.pairs + len(indices)
                state.tokens, state.recent_tokens = state.tokens + tokens, state.recent_tokens + tokens
                state.recent_nll += nll
                state.seconds, signal = self.dist.max([time.monotonic() - began, max(signals, default=0)])
                self.display.advance(state, self.done)
                if self.done == 1 or state.recent_tokens >= self._validate_every:
                    self._validate()
                due = state.seconds - self._saved_at >= self.settings.checkpoint_seconds
                if due or signal or state.finished:
                    self._save()
                if state.finished:
                    return
                if signal:
                    raise Interrupted(int(signal))

    def _validate(self) -> None:
        state, settings, done = self.state, self.settings, self.done
        record = {
            "step": state.step,
            "epoch": state.pairs / len(self.batches.pairs),
            "tokens": state.tokens,
            "seconds": state.seconds,
            "learning_rate": learning_rate(state.step, done, settings),
            "train_loss": state.recent_nll / state.recent_tokens,
        } | self.validation.measure()
        self._require_finite(record["valid_loss"])
        if self.batches.architecture.cvae:
            record["kl_weight"] = kl_weight(done, settings)
        state.history.append(record)
        state.recent_nll, state.recent_tokens = 0.0, 0
        # While the KL is cheap a CVAE does not optimise the ELBO, so a worse one is no reason to stop.
        annealing = record.get("kl_weight", 1) < 1
        state.stale = 0 if state.best is record or annealing else state.stale + 1
        state.finished = done == 1 or 0 < settings.patience <= state.stale
        if self.dist.leads and state.best is record:
            save_weights(self.learner.network, self.run)
        self.display.validated(record, state.best is record and not state.keeps_last)

    def _save(self) -> None:
        """The checkpoint comes last: a run killed before it writes the best weights and the logs again."""
        tensors = {} if self.state.finished else self.learner.tensors()
        self._require_finite(sum(float(tensor.sum()) for tensor in tensors.values()))
        if self.dist.leads:
            if len(self.state.history) > self._logged:
                write_logs(self.run, self.state.history)
            save_checkpoint(self.run, self.state, tensors)
        self._saved_at, self._logged = self.state.seconds, len(self.state.history)

    def _require_finite(self, value: float) -> None:
        if not math.isfinite(value):
            raise PersonaError(
                f"The loss is not finite after step {self.state.step}. {self.run} keeps its last good "
                "checkpoint, if it had one. Train into another --out with a lower training.learning_rate."
            )
