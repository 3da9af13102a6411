"""The one search, batched over requests, behind the service, the CLI, the Python API and evaluation."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from model_core.decoding.beams import Beams, Ending
from model_core.decoding.blocklist import BlockList
from model_core.decoding.cohort import Cohort
from model_core.decoding.prior import Opening, Prior
from model_core.decoding.repeats import Repeats
from model_core.decoding.rules import Rules
from model_core.decoding.strategies import Strategy, Task
from model_core.runtime.runtime import Runtime, State


class Hypothesis(NamedTuple):
    text: str
    score: float
    tokens: tuple[int, ...]
    ended: bool


class Searcher:
    """What all searches on one runtime share."""

    def __init__(self, runtime: Runtime, block_list: BlockList) -> None:
        self.runtime, blueprint = runtime, runtime.blueprint
        self._tokenizer, self._settings = blueprint.tokenizer, blueprint.architecture
        self.rules = Rules(blueprint.tokenizer, block_list)
        self.repeats = Repeats(blueprint.tokenizer)
        self._opening = Opening(runtime)

    def cohort(self, strategy: Strategy) -> Cohort:
        uses_prior = strategy.prior_steps and self._settings.prior_share
        prior = Prior(self.runtime, self._opening) if uses_prior else None
        return Cohort(self.runtime, strategy, prior)

    def encode(self, tasks: Sequence[Task]) -> State:
        noise = np.array([self._noise(task) for task in tasks]) if self._settings.cvae else None
        return self.runtime.encode([task.source for task in tasks], [task.persona for task in tasks], noise)

    def _noise(self, task: Task) -> np.ndarray:
        """Drawn for the post too, or one seed would push the replies to all posts the same way."""
        post = zlib.crc32(repr(list(task.source)).encode())
        generator = np.random.default_rng((post, task.seed))
        return task.strategy.latent_scale * generator.standard_normal(self._settings.latent_size)

    def rank(self, strategy: Strategy, endings: Iterable[Ending]) -> list[Hypothesis]:
        ranked = [
            Hypothesis(
                self._tokenizer.decode(tokens).strip(),
                strategy.rank(total, len(tokens) + ended, ended),
                tokens,
                ended,
            )
            for tokens, total, ended in endings
        ]
        ranked.sort(key=lambda hypothesis: -hypothesis.score)
        if not strategy.merges_duplicates:
            return ranked
        distinct: dict[str, Hypothesis] = {}
        for hypothesis in ranked:
            distinct.setdefault(hypothesis.text, hypothesis)
        return list(distinct.values())

    def search(self, tasks: Sequence[Task]) -> list[list[Hypothesis]]:
        """Each task's replies, best first."""
        search = Search(self)
        found: dict[Task, list[Hypothesis]] = {}
        search.add(tasks)
        while search:
            found |= dict(search.step())
        return [found[task] for task in tasks]


class Search:
    """The tasks now running. For one thread."""

    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._cohorts: dict[Strategy, Cohort] = {}

    def __len__(self) -> int:
        return sum(len(cohort.requests) for cohort in self._cohorts.values())

    def add(self, tasks: Iterable[Task]) -> None:
        groups = defaultdict(list)
        for task in tasks:
            groups[task.strategy].append(task)
        for strategy, group in groups.items():
            if strategy not in self._cohorts:
                self._cohorts[strategy] = self._searcher.cohort(strategy)
            requests = [Beams(task, self._searcher.rules, self._searcher.repeats) for task in group]
            self._cohorts[strategy].add(requests, self._searcher.encode(group))

    def drop(self, tasks: Collection[Task]) -> None:
        for cohort in self._cohorts.values():
            if not all(kept := [request.task not in tasks for request in cohort.requests]):
                cohort.keep(kept)

    def step(self) -> list[tuple[Task, list[Hypothesis]]]:
        return [
            (request.task, self._searcher.rank(strategy, request.endings))
            for strategy, cohort in self._cohorts.items()
            if cohort.requests
            for request in cohort.step()
        ]
