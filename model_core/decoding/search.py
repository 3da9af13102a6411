"""The one search, batched over requests, behind serving, evaluation and calibration."""

import zlib
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Generic, NamedTuple, TypeVar, cast

import numpy as np

from model_core.decoding.anti_lm import AntiLM, Opening
from model_core.decoding.beam_batch import BeamBatch
from model_core.decoding.beams import Beams, FinishedHypothesis
from model_core.decoding.blocklist import BlockList
from model_core.decoding.constraints import TokenConstraints
from model_core.decoding.repeats import Repeats
from model_core.decoding.strategies import Strategy, Task
from model_core.runtime.runtime import Runtime, State

T = TypeVar("T", bound=Task)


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
        self._constraints = TokenConstraints(spec.tokenizer, block_list)
        self._repeats = Repeats(spec.tokenizer)
        self._opening = Opening(runtime)

    def batch(self, strategy: Strategy) -> BeamBatch:
        uses_anti_lm = strategy.prior_steps and self._settings.prior_share
        anti_lm = AntiLM(self.runtime, self._opening) if uses_anti_lm else None
        return BeamBatch(self.runtime, strategy, anti_lm)

    def beams(self, task: Task) -> Beams:
        return Beams(task, self._tokenizer, self._constraints, self._repeats)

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
        """Each task's replies, best first. Posts of like length run together, to waste little on padding."""
        waiting = deque(sorted(dict.fromkeys(tasks), key=lambda task: len(task.source)))
        search = Search[Task](self)
        found: dict[Task, list[Hypothesis]] = {}
        while waiting or search:
            if waiting and len(search) <= self.runtime.max_batch // 2:
                search.add([waiting.popleft() for _ in search.fitting(waiting)])
            found.update(search.step())
        return [found[task] for task in tasks]


class Search(Generic[T]):
    """The tasks now running. For one thread; after an exception, make a new one."""

    def __init__(self, searcher: Searcher) -> None:
        self._searcher, self._runtime = searcher, searcher.runtime
        self._batches: dict[Strategy, BeamBatch] = {}

    def __len__(self) -> int:
        return sum(len(batch.requests) for batch in self._batches.values())

    def fitting(self, tasks: Iterable[T], leaving: Collection[T] = ()) -> list[T]:
        """The first of some tasks, as many as there is room for once those `leaving` are dropped."""
        return list(islice(tasks, self._runtime.max_batch - len(self) + len(leaving)))

    def add(self, tasks: Iterable[T]) -> None:
        groups = defaultdict(list)
        for task in tasks:
            groups[task.strategy].append(task)
        for strategy, group in groups.items():
            if strategy not in self._batches:
                self._batches[strategy] = self._searcher.batch(strategy)
            self._batches[strategy].add(list(map(self._searcher.beams, group)), self._searcher.encode(group))

    def drop(self, tasks: Collection[T]) -> None:
        for batch in self._batches.values():
            if not all(kept := [request.task not in tasks for request in batch.requests]):
                batch.keep(kept)

    def step(self) -> list[tuple[T, list[Hypothesis]]]:
        """Take one decoder step, and return the tasks that it finished."""
        return [
            (cast(T, request.task), self._searcher.rank(strategy, request.finished))
            for strategy, batch in self._batches.items()
            if batch.requests
            for request in batch.step()
        ]
