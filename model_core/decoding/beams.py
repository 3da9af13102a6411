"""One request's replies, unfinished and finished."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from model_core.decoding.repeats import START, Pairs, Repeats
from model_core.decoding.rules import Reading, Rules
from model_core.decoding.strategies import Task
from model_core.tokenizer import BOS, EOS, PAD

Tip = tuple[int, int, float]
"""What the next step needs of a beam: its last token, the beam that it continued, and its score."""
UNUSED: Tip = (PAD, 0, -inf)

Past = tuple[tuple[int, ...], Reading, Pairs]
"""A beam's tokens, and what the rules and the check for repeats make of them."""


class Ending(NamedTuple):
    tokens: tuple[int, ...]  # without EOS
    total: float
    ended: bool  # with EOS, rather than at the length limit


class Beams:
    """Plain tuples, because `advance` is the innermost loop of serving."""

    def __init__(self, task: Task, rules: Rules, repeats: Repeats) -> None:
        self.task, self._rules, self._repeats = task, rules, repeats
        self.steps = 0
        self.tips: list[Tip] = [(BOS, 0, 0.0)]
        self._pasts: list[Past] = [((), Reading(), START)]
        self.endings: list[Ending] = []

    @property
    def done(self) -> bool:
        strategy = self.task.strategy
        if not self.tips or len(self.endings) < strategy.width:
            return not self.tips
        # A full pool of poor replies is no reason to give up a beam that leads them all.
        return not strategy.refills or strategy.rank(self.tips[0][2], self.steps + 1, True) < max(
            strategy.rank(total, len(tokens) + 1, True) for tokens, total, _ in self.endings
        )

    def advance(
        self, queues: Sequence[Sequence[int]], tokens: Sequence[int], totals: Sequence[float], k: int
    ) -> bool:
        """Take the first allowed candidates of each queue. Candidate i continues beam i // k with tokens[i].

        Returns False, having changed nothing, if the request would be left without any reply.
        """
        task, strategy, read = self.task, self.task.strategy, self._rules.advance
        left, early, refills = task.max_length - self.steps, self.steps < task.min_length, strategy.refills
        beams = len(self.tips)
        tips: list[Tip] = []
        pasts: list[Past] = []
        for queue in queues:
            places = strategy.width // len(queues)
            for candidate in queue:
                if (parent := candidate // k) >= beams:  # padding, which a queue has last
                    break
                token, total = tokens[candidate], totals[candidate]
                said, reading, pairs = self._pasts[parent]
                reading, needs = read(reading, token)
                if needs >= left or (early and token == EOS):
                    continue
                longer = self._repeats.advance(pairs, said, token) if strategy.blocks_repeats else pairs
                if longer is None:
                    continue
                if token == EOS:
                    self.endings.append(Ending(said, total, True))
                    if refills:
                        continue
                elif left == 1:
                    self.endings.append(Ending((*said, token), total, False))
                else:
                    tips.append((token, parent, total))
                    pasts.append(((*said, token), reading, longer))
                if not (places := places - 1):
                    break
        if not tips and not self.endings:
            return False
        self.tips, self._pasts, self.steps = tips, pasts, self.steps + 1
        return True
