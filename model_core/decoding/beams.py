"""One request's replies, unfinished and finished."""

from collections.abc import Sequence
from math import exp, inf
from typing import NamedTuple

from model_core.decoding.blocklist import BlockList
from model_core.decoding.constraints import Fault, doomed_start, fault_in, would_loop
from model_core.decoding.drafts import Draft, Drafter
from model_core.decoding.strategies import Task

BeamHead = tuple[int, int, float]
"""What the next step needs of a beam: its last token, the beam that it continued, and its score."""
UNUSED: BeamHead = (0, -1, -inf)
MOST_RESTARTS = 6
"""The last attempt gives nothing up, but shuns the tokens that began a forbidden word."""
WEIGHED = 8
"""A beam's likeliest tokens, by which the chance of a fault is judged."""


class FinishedHypothesis(NamedTuple):
    tokens: tuple[int, ...]  # without EOS
    total: float
    ended: bool  # with EOS, rather than at the length limit


class Candidates(NamedTuple):
    """Candidate i continues beam i // k with tokens[i]. Each queue lists some, in order of preference."""

    queues: Sequence[Sequence[int]]
    tokens: Sequence[int]
    log_probs: Sequence[float]
    totals: Sequence[float]
    k: int


class Beams:
    def __init__(self, task: Task, drafter: Drafter, block_list: BlockList) -> None:
        self.task, self._drafter, self._block_list = task, drafter, block_list
        # The starts of replies that lead to a fault, and the beams that had already passed one.
        self._given_up: set[tuple[int, ...]] = set()
        self._offenders: set[int] = set()
        self._restarts = 0
        self._start()

    def _start(self) -> None:
        self.steps, self._known_at_start = 0, len(self._given_up)
        self.heads: list[BeamHead] = [(self._drafter.bos, 0, 0.0)]
        self._drafts = [Draft()]
        self.finished: list[FinishedHypothesis] = []

    def restart(self) -> bool:
        """Once it is done: begin again, if it lost its replies to faults that it can now steer clear of."""
        if self.finished or len(self._given_up) == self._known_at_start:
            return False
        self._restarts += 1
        self._start()
        return True

    @property
    def done(self) -> bool:
        strategy = self.task.strategy
        if not self.heads or len(self.finished) < strategy.width:
            return not self.heads
        # A full pool of poor replies is no reason to give up a beam that leads them all.
        return not strategy.refills or strategy.rank(self.heads[0][2], self.steps + 1, True) < self._best()

    def _best(self) -> float:
        rank = self.task.strategy.rank
        return max((rank(total, len(tokens) + 1, True) for tokens, total, _ in self.finished), default=-inf)

    def advance(self, candidates: Candidates) -> bool:
        """Take the first allowed candidates of each queue. Returns False if that would leave no reply."""
        queues, tokens, _, totals, k = candidates
        strategy, eos, last = self.task.strategy, self._drafter.eos, self.steps + 1 == self.task.max_length
        heads: list[BeamHead] = []
        drafts: list[Draft] = []
        finished: list[FinishedHypothesis] = []
        for queue in queues:
            places = strategy.width // len(queues)
            for candidate in queue:
                if (parent := candidate // k) >= len(self.heads):  # padding, which a queue has last
                    break
                token, total = tokens[candidate], totals[candidate]
                draft, fault = self._extend(candidates, candidate)
                if fault and self._restarts < MOST_RESTARTS and self._give_up(candidates, parent, fault):
                    leads = (
                        not heads
                        and not finished
                        and strategy.rank(total, self.steps + 1, True) > self._best()
                    )
                    if leads and fault is Fault.FORBIDDEN:
                        self.heads, self.finished = [], []  # it has crowded other replies out of the beam
                        return True
                    return self.advance(candidates)
                if draft is None:
                    continue
                if token == eos:
                    finished.append(FinishedHypothesis(draft.tokens[:-1], total, True))
                    if strategy.refills:
                        continue
                elif last:
                    finished.append(FinishedHypothesis(draft.tokens, total, False))
                else:
                    heads.append((token, parent, total))
                    drafts.append(draft)
                if not (places := places - 1):
                    break
        self.finished += finished
        if not heads and not self.finished:
            return False
        self.heads, self._drafts, self.steps = heads, drafts, self.steps + 1
        return True

    def _extend(self, candidates: Candidates, candidate: int) -> tuple[Draft | None, Fault | None]:
        """The candidate's draft if it is allowed, or else any fault that rules it out."""
        task, token, before = self.task, candidates.tokens[candidate], self._drafts[candidate // candidates.k]
        left = 0 if token == self._drafter.eos else task.max_length - self.steps - 1
        if token == self._drafter.eos and self.steps < task.min_length:
            return None, None
        if self._given_up and not self._given_up.isdisjoint((before.tokens, (*before.tokens, token))):
            return None, None
        if self._restarts == MOST_RESTARTS and token in self._offenders:
            return None, None
        draft = self._drafter.extend(before, token, candidates.log_probs[candidate], not left)
        if draft is None or draft.needs > left:
            return None, None
        fault = fault_in(draft, before, not left, task, self._block_list)
        if self._restarts and not fault and task.strategy.blocks_repeats and would_loop(draft):
            # A search that has been stuck does not wait for the word's end, and gives up only that word.
            return None, Fault.LAST_WORD if len(draft.begun) == len(before.begun) else None
        return (None, fault) if fault else (draft, None)

    def _give_up(self, candidates: Candidates, parent: int, fault: Fault) -> bool:
        """Whether the beam was bound for that fault. Then all that shares its doomed start goes."""
        own = range(parent * candidates.k, parent * candidates.k + min(candidates.k, WEIGHED))
        judged = [(exp(candidates.log_probs[each]), *self._extend(candidates, each)) for each in own]
        chance = sum(weight for weight, _, found in judged if found is fault)
        total = sum(weight for weight, draft, found in judged if draft or found)
        before = self._drafts[parent]
        if (start := doomed_start(before, fault, chance / max(total, 1e-30))) is None:
            return False
        passed = (each.tokens for each in self._drafts if each.tokens[: len(start)] == start)
        self._given_up.update([start], passed)
        if fault is Fault.FORBIDDEN and before.partial:
            self._offenders.add(before.tokens[before.begun[-1]])
        self.finished = [each for each in self.finished if each.tokens[: len(start)] != start]
        return True
