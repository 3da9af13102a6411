"""One request's replies, unfinished and finished."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from model_core.decoding.constraints import ConstraintState, TokenConstraints
from model_core.decoding.repeats import START, Pairs, Repeats
from model_core.decoding.strategies import Task
from model_core.tokenizer import Tokenizer

BeamHead = tuple[int, int, float]
"""What the next step needs of a beam: its last token, the beam that it continued, and its score."""
UNUSED: BeamHead = (0, -1, -inf)

Past = tuple[tuple[int, ...], ConstraintState, Pairs]
"""A beam's tokens, and what the constraints and the check for repeats make of them."""


class FinishedHypothesis(NamedTuple):
    tokens: tuple[int, ...]  # without EOS
    total: float
    ended: bool  # with EOS, rather than at the length limit


class Beams:
    """Plain tuples, because `advance` is the innermost loop of serving."""

    def __init__(
        self, task: Task, tokenizer: Tokenizer, constraints: TokenConstraints, repeats: Repeats
    ) -> None:
        self.task, self._constraints, self._repeats = task, constraints, repeats
        self.steps, self._eos = 0, tokenizer.eos
        self.heads: list[BeamHead] = [(tokenizer.bos, 0, 0.0)]
        self._pasts: list[Past] = [((), ConstraintState(), START)]
        self.finished: list[FinishedHypothesis] = []

    @property
    def done(self) -> bool:
        strategy = self.task.strategy
        if not self.heads or len(self.finished) < strategy.width:
            return not self.heads
        # A full pool of poor replies is no reason to give up a beam that leads them all.
        return not strategy.refills or strategy.rank(self.heads[0][2], self.steps + 1, True) < max(
            strategy.rank(total, len(tokens) + 1, True) for tokens, total, _ in self.finished
        )

    def advance(
        self, queues: Sequence[Sequence[int]], tokens: Sequence[int], totals: Sequence[float], k: int
    ) -> bool:
        """Take the first allowed candidates of each queue. Candidate i continues beam i // k with tokens[i].

        Returns False, having changed nothing, if the request would be left without any reply.
        """
        task, strategy, read = self.task, self.task.strategy, self._constraints.advance
        left, early, refills = task.max_length - self.steps, self.steps < task.min_length, strategy.refills
        beams, eos = len(self.heads), self._eos
        heads: list[BeamHead] = []
        pasts: list[Past] = []
        for queue in queues:
            places = strategy.width // len(queues)
            for candidate in queue:
                if (parent := candidate // k) >= beams:  # padding, which a queue has last
                    break
                token, total = tokens[candidate], totals[candidate]
                said, state, pairs = self._pasts[parent]
                state, needs = read(state, token)
                if needs >= left or (early and token == eos):
                    continue
                longer = self._repeats.advance(pairs, said, token) if strategy.blocks_repeats else pairs
                if longer is None:
                    continue
                if token == eos:
                    self.finished.append(FinishedHypothesis(said, total, True))
                    if refills:
                        continue
                elif left == 1:
                    self.finished.append(FinishedHypothesis((*said, token), total, False))
                else:
                    heads.append((token, parent, total))
                    pasts.append(((*said, token), state, longer))
                if not (places := places - 1):
                    break
        if not heads and not self.finished:
            return False
        self.heads, self._pasts, self.steps = heads, pasts, self.steps + 1
        return True
