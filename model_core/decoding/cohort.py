"""Requests of one strategy, stepped together. They may come and go between any two steps."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from model_core.decoding.beams import Beams
from model_core.decoding.prior import Prior
from model_core.decoding.rules import Rules
from model_core.decoding.strategies import Candidates, Strategy, Task
from model_core.runtime.interface import Flags, Floats, Ints
from model_core.runtime.runtime import Runtime, State
from model_core.tokenizer import EOS

SPARE = 4
WIDER = (96, 1024)


class Ending(NamedTuple):
    tokens: list[int]  # without EOS
    total: float
    ended: bool  # with EOS, rather than at the length limit


class Cohort:
    def __init__(
        self, runtime: Runtime, rules: Rules, classes: Ints, strategy: Strategy, prior: Prior | None
    ) -> None:
        self._runtime, self._rules, self._classes = runtime, rules, classes
        self._strategy, self._prior = strategy, prior
        self._endings: dict[Task, list[Ending]] = {}
        self.tasks: list[Task] = []
        self._state: State
        self._beams: Beams

    def add(self, tasks: Sequence[Task], state: State) -> None:
        self._state = self._runtime.join(self._state, state) if self.tasks else state
        self._beams = self._beams.add(tasks) if self.tasks else Beams.start(tasks)
        self.tasks += tasks
        self._endings |= {task: [] for task in tasks}
        if self._prior:
            self._prior.add(len(tasks))

    def remove(self, gone: Flags) -> list[tuple[Task, list[Ending]]]:
        removed = [(task, self._endings.pop(task)) for task in compress(self.tasks, gone)]
        rows = (~gone).nonzero()[0]
        self.tasks = [self.tasks[row] for row in rows.tolist()]
        if self.tasks:
            self._state, self._beams = self._runtime.select(self._state, rows), self._beams.select(rows)
        if self._prior:
            self._prior.keep(~gone)
        return removed

    def step(self) -> list[tuple[Task, list[Ending]]]:
        """Add a token to every beam, and give up the requests that are done."""
        beams, strategy = self._beams, self._strategy
        fed = np.ascontiguousarray(beams.tokens[..., -1])
        tokens, log_probs, readings = self._expand(fed)
        totals = beams.totals[..., None] + log_probs
        if (prior := self._prior) and prior.count:
            newest = slice(-prior.count, None)
            priors = prior.step(fed[newest], beams.parents[newest], tokens[newest])
            totals[newest] += strategy.information(log_probs[newest], priors)
            prior.keep(beams.steps < strategy.prior_steps - 1)

        count, width, each = totals.shape
        first = np.arange(0, totals.size, width * each)[:, None]
        chosen = first + strategy.choose(Candidates(log_probs, totals), self.tasks, beams.steps)
        steps = beams.steps + 1
        stops = (tokens.take(chosen) == EOS) | (steps == beams.most)[:, None]
        done = np.zeros(count, bool)
        if stops.any():
            stopped = chosen[stops]
            self._set_aside(stopped, tokens, totals, done)
            totals.put(stopped, -np.inf)
            if chosen.shape[1] > strategy.width:
                chosen = chosen[np.arange(count)[:, None], stops.argsort(1, kind="stable")]
        chosen = chosen[:, : strategy.width]

        sources, totals = chosen // each, totals.take(chosen)
        history = beams.tokens.reshape(count * width, -1).take(sources, 0)
        history = np.concatenate([history, tokens.take(chosen)[..., None]], -1)
        self._beams = Beams(
            history, totals, sources % width, readings.take(chosen), steps, beams.least, beams.most
        )
        done |= totals.max(1) == -np.inf
        return self.remove(done) if done.any() else []

    def _expand(self, fed: Ints) -> tuple[Ints, Floats, Ints]:
        """Step the decoder, for each beam's likeliest allowed tokens, their log-probabilities and readings.

        Banned tokens seldom fill the spare places. When they do, the step is taken again for more.
        """
        beams, wanted = self._beams, self._strategy.candidates
        for k in (wanted + SPARE, *WIDER):
            step = self._runtime.step(self._state, fed, beams.parents, min(k, self._runtime.vocabulary))
            readings, needs = self._rules.advance(beams.readings, step.best)
            banned = self._banned(step.best, needs)
            places = banned.argsort(-1, kind="stable")[..., :wanted]
            places += np.arange(0, banned.size, banned.shape[-1]).reshape(*fed.shape, 1)
            log_probs, lacking = step.log_probs.take(places), banned.take(places)
            if not lacking.any():
                break
            log_probs[lacking] = -np.inf
            if not lacking[beams.totals > -np.inf].any():
                break
        self._state = step.state
        return step.best.take(places), log_probs, readings.take(places)

    def _banned(self, tokens: Ints, needs: Ints) -> Flags:
        beams = self._beams
        banned = needs >= (beams.most - beams.steps)[:, None, None]
        if (early := beams.steps < beams.least).any():
            banned |= (tokens == EOS) & early[:, None, None]
        if self._strategy.blocks_repeats:
            banned |= beams.repeats(tokens, self._classes)
        return banned

    def _set_aside(self, stopped: Ints, tokens: Ints, totals: Floats, done: Flags) -> None:
        _, width, each = totals.shape
        rows, sources = stopped // (width * each), stopped // each % width
        found = (
            rows,
            self._beams.steps[rows],
            self._beams.tokens[rows, sources],
            tokens.take(stopped),
            totals.take(stopped),
        )
        for row, steps, said, token, total in zip(*(part.tolist() for part in found), strict=True):
            if total > -np.inf:
                endings, said = self._endings[self.tasks[row]], said[len(said) - steps :]
                endings.append(Ending(said if token == EOS else [*said, token], total, token == EOS))
                done[row] = len(endings) >= self._strategy.pool
