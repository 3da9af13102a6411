"""One request's replies, unfinished and finished."""

from collections.abc import Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple

from model_core.decoding.rules import Reading, Rules
from model_core.decoding.strategies import Task
from model_core.tokenizer import BOS, EOS, PAD

Tip = tuple[int, int, float]
"""What the next step needs of a beam: its last token, the beam that it continued, and its score."""
UNUSED: Tip = (PAD, 0, -inf)

Pair = tuple[int, int]
Past = tuple[tuple[int, ...], Reading, tuple[Pair, ...]]
"""A beam's tokens, what the rules make of them, and its pairs of neighbouring token classes."""

NEAR = 4


def _repeats(pairs: Sequence[Pair], pair: Pair) -> bool:
    """Three tokens may not come again, nor two so soon that they loop. "of the ... of the" is fine."""
    return pair in pairs[-NEAR:] or (pairs[-1], pair) in pairwise(pairs)


class Ending(NamedTuple):
    tokens: tuple[int, ...]  # without EOS
    total: float
    ended: bool  # with EOS, rather than at the length limit


class Beams:
    """Plain tuples, because `advance` is the innermost loop of serving."""

    def __init__(self, task: Task, rules: Rules) -> None:
        self.task, self._rules = task, rules
        self.steps = 0
        self.tips: list[Tip] = [(BOS, 0, 0.0)]
        self._pasts: list[Past] = [((), Reading(), ((BOS, BOS),))]
        self.endings: list[Ending] = []

    @property
    def done(self) -> bool:
        strategy = self.task.strategy
        if not self.tips or len(self.endings) < strategy.width:
            return not self.tips
        # A full pool of poor replies is no reason to give up a beam that leads them all.
        return not strategy.refills or self.tips[0][2] < max(ending.total for ending in self.endings)

    def advance(
        self, queues: Sequence[Sequence[int]], tokens: Sequence[int], totals: Sequence[float], k: int
    ) -> bool:
        """Take the first allowed candidates of each queue. Candidate i continues beam i // k with tokens[i].

        Returns False, having changed nothing, if the request would be left without any reply.
        """
        task, strategy = self.task, self.task.strategy
        read, classes = self._rules.advance, self._rules.classes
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
                if strategy.blocks_repeats:
                    pair = (pairs[-1][1], classes[token])
                    doubled = pair[0] == pair[1] and self._rules.starts_word(token)
                    if doubled or (pair in pairs and _repeats(pairs, pair)):
                        continue
                    pairs = (*pairs, pair)
                if token == EOS:
                    self.endings.append(Ending(said, total, True))
                    if refills:
                        continue
                elif left == 1:
                    self.endings.append(Ending((*said, token), total, False))
                else:
                    tips.append((token, parent, total))
                    pasts.append(((*said, token), reading, pairs))
                if not (places := places - 1):
                    break
        if not tips and not self.endings:
            return False
        self.tips, self._pasts, self.steps = tips, pasts, self.steps + 1
        return True
