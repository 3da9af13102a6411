"""The one search, batched over requests, behind the service, the CLI, the Python API and evaluation."""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from model_core.decoding.anti_lm import AntiLM, Opening
from model_core.decoding.beam_batch import BeamBatch
from model_core.decoding.beams import Beams, FinishedHypothesis
from model_core.decoding.blocklist import BlockList
from model_core.decoding.constraints import TokenConstraints
from model_core.decoding.repeats import Repeats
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
        self.runtime, spec = runtime, runtime.spec
        self._tokenizer, self._settings = spec.tokenizer, spec.architecture
        self.constraints = TokenConstraints(spec.tokenizer, block_list)
        self.repeats = Repeats(spec.tokenizer)
        self._opening = Opening(runtime)

    def batch(self, strategy: Strategy) -> BeamBatch:
        uses_anti_lm = strategy.prior_steps and self._settings.prior_share
        anti_lm = AntiLM(self.runtime, self._opening) if uses_anti_lm else None
        return BeamBatch(self.runtime, strategy, anti_lm)

    def encode(self, tasks: Sequence[Task]) -> State:
        noise = np.array([self._noise(task) for task in tasks]) if self._settings.cvae else None
        return self.runtime.encode([task.source for task in tasks], [task.persona for task in tasks], noise)

    def _noise(self, task: Task) -> np.ndarray:
        """Drawn for the post too, or one seed would push the replies to all posts the same way."""
        post = zlib.crc32(repr(list(task.source)).encode())
        generator = np.random.default_rng((post, task.seed))
        return task.strategy.latent_scale * generator.standard_normal(self._settings.latent_size)

    def rank(self, strategy: Strategy, finished: Iterable[FinishedHypothesis]) -> list[Hypothesis]:
        ranked = [
            Hypothesis(
                self._tokenizer.decode(tokens).strip(),
                strategy.rank(total, len(tokens) + ended, ended),
                tokens,
                ended,
            )
            for tokens, total, ended in finished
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
        self._batches: dict[Strategy, BeamBatch] = {}

    def __len__(self) -> int:
        return sum(len(batch.requests) for batch in self._batches.values())

    def add(self, tasks: Iterable[Task]) -> None:
        groups = defaultdict(list)
        for task in tasks:
            groups[task.strategy].append(task)
        for strategy, group in groups.items():
            if strategy not in self._batches:
                self._batches[strategy] = self._searcher.batch(strategy)
            requests = [Beams(task, self._searcher.constraints, self._searcher.repeats) for task in group]
            self._batches[strategy].add(requests, self._searcher.encode(group))

    def drop(self, tasks: Collection[Task]) -> None:
        for batch in self._batches.values():
            if not all(kept := [request.task not in tasks for request in batch.requests]):
                batch.keep(kept)

    def step(self) -> list[tuple[Task, list[Hypothesis]]]:
        return [
            (request.task, self._searcher.rank(strategy, request.finished))
            for strategy, batch in self._batches.items()
            if batch.requests
            for request in batch.step()
        ]
