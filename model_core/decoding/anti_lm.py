"""How likely a reply's opening is with no post and no persona: the measure of a generic reply."""

from collections.abc import Sequence

import numpy as np

from model_core.runtime.runtime import Floats, Ints, Runtime, State

OPENERS = 512


class Opening:
    """The anti-LM's first step, which is the same for every request."""

    def __init__(self, runtime: Runtime) -> None:
        source, persona = runtime.spec.blank_prompt()
        blank, bos = runtime.encode([source], [persona]), runtime.spec.tokenizer.bos
        step = runtime.step(blank, np.array([[bos]]), np.array([[0]]), min(OPENERS, runtime.vocabulary))
        self.state = step.state
        self.log_probs = np.full(runtime.vocabulary, step.log_probs.min())
        self.log_probs[step.best] = step.log_probs


class AntiLM:
    """Follows the beams of a batch's newest requests, each for its first few steps."""

    def __init__(self, runtime: Runtime, opening: Opening) -> None:
        self._runtime, self._opening = runtime, opening
        self._state: State = None
        self._begun = 0  # requests in the state
        self.count = 0  # those, and after them the ones that have yet to take a step

    def keep(self, kept: Sequence[bool]) -> None:
        """`kept` covers the whole batch, whose last requests are those followed here."""
        own = kept[len(kept) - self.count :]
        rows = [row for row in range(self._begun) if own[row]]
        if 0 < len(rows) < self._begun:
            self._state = self._runtime.select(self._state, np.array(rows))
        elif not rows:
            self._state = None
        self._begun, self.count = len(rows), sum(own)

    def step(self, tokens: Ints, parents: Ints, candidates: Ints) -> Floats:
        """The log-probabilities of the candidates [count, beams, k]."""
        runtime, begun = self._runtime, self._begun
        found: Floats = self._opening.log_probs[candidates]
        if begun:
            step = runtime.step(self._state, tokens[:begun], parents[:begun], 1, candidates[:begun])
            self._state, found[:begun] = step.state, step.target_log_probs
        if new := self.count - begun:
            state = runtime.repeat(self._opening.state, new)
            self._state, self._begun = runtime.join(self._state, state) if begun else state, self.count
        return found
