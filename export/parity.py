"""Checks a runtime against the checkpoint, at batch sizes and lengths that no trace has seen."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from model_core.errors import PersonaError
from model_core.runtime.runtime import Runtime, State

TOLERANCES = {"fp32": 1e-3, "fp16": 0.05, "int8": 0.15}
"""The most that a pair's log-probabilities may differ on average over its tokens, in nats."""
DEEP_INT8 = 0.3
"""For a backbone, whose rounding errors add up over dozens of layers. A wrong graph is off by over 1."""
PAIRS = 11


@dataclass(frozen=True)
class Reference:
    """Pairs that a network sampled, and their log-probabilities as training computes them."""

    sources: list[list[int]]
    personas: list[list[int]]
    noise: list[list[float]]
    replies: list[list[int]]
    log_probs: list[list[float]]
    """Of each reply's tokens."""
    openers: list[list[int]]
    """Each pair's likeliest first tokens, best first."""
    opener_log_probs: list[list[float]]

    def check(self, runtime: Runtime) -> float:
        """The worst pair's difference. Raises if it is beyond the tolerance."""
        backend = runtime.backend
        worst = float(np.max(list(self._differences(runtime))))
        limit = (
            DEEP_INT8 if runtime.spec.base and backend.precision == "int8" else TOLERANCES[backend.precision]
        )
        if not worst <= limit:
            raise PersonaError(
                f"The {backend.name} {backend.precision} graphs disagree with the checkpoint by {worst:.3g} "
                f"nats a token (the limit is {limit}), so no bundle was written."
            )
        return worst

    def _differences(self, runtime: Runtime) -> Iterator[float]:
        def encode(rows: range) -> State:
            part = slice(rows.start, rows.stop)
            return runtime.encode(self.sources[part], self.personas[part], np.array(self.noise[part]))

        def joined(rows: list[int]) -> State:
            later = runtime.join(encode(range(1, 8)), encode(range(8, PAIRS)))
            return runtime.select(runtime.join(encode(range(1)), later), np.array(rows))

        for rows in ([*range(PAIRS)], [3], [9, 0, 4]):
            followed = runtime.follow(joined(rows), [self.replies[row] for row in rows])[0]
            fed = np.full((len(rows), 5), runtime.spec.tokenizer.bos)
            first = runtime.step(joined(rows), fed, 0 * fed, 2)
            for place, row in enumerate(rows):
                exact, opening = self.log_probs[row], self.opener_log_probs[row]
                openers = dict(zip(self.openers[row], opening, strict=True))
                gaps = [
                    followed[place, : len(exact)] - exact,
                    first.log_probs[place, -1] - [openers.get(t, opening[-1]) for t in first.best[place, -1]],
                    first.log_probs[place, -1, :1] - opening[0],
                ]
                yield float(np.abs(np.concatenate(gaps)).mean())
