"""The one search, batched over requests, behind serving, evaluation and calibration."""

import zlib
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import islice
from threading import Thread
from typing import Generic, NamedTuple, TypeVar, cast

import numpy as np

from model_core.decoding.anti_lm import AntiLM, Opening
from model_core.decoding.beam_batch import BeamBatch
from model_core.decoding.beams import Beams, FinishedHypothesis
from model_core.decoding.blocklist import BlockList
from model_core.decoding.drafts import Drafter
from model_core.decoding.strategies import Strategy, Task
from model_core.runtime.runtime import Runtime, State

T = TypeVar("T", bound=Task)
LEAST_SHARE = 4
"""The fewest tasks that are worth a thread."""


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
        self._drafter, self._block_list = Drafter(spec.tokenizer), block_list
        self._opening = Opening(runtime)

    def batch(self, strategy: Strategy) -> BeamBatch:
        uses_anti_lm = strategy.prior_steps and self._settings.prior_share
        anti_lm = AntiLM(self.runtime, self._opening) if uses_anti_lm else None
        return BeamBatch(self.runtime, strategy, anti_lm)

    def places(self, task: Task) -> int:
        return self.runtime.places(
            len(task.persona) + len(task.source), task.strategy.width * task.max_length
        )

    def beams(self, task: Task) -> Beams:
        return Beams(task, self._drafter, self._block_list)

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
        """Each task's replies, best first. Posts of like length run together, to waste little on padding.

        Many tasks are shared among the runtime's replicas: one computes while another searches.
        """
        ordered = sorted(dict.fromkeys(tasks), key=lambda task: len(task.source))
        searchers = self._replicas[: len(ordered) // LEAST_SHARE] if len(ordered) >= 2 * LEAST_SHARE else []
        found = _search_apart(searchers, ordered) if searchers else self._search(deque(ordered))
        return [found[task] for task in tasks]

    @cached_property
    def _replicas(self) -> list["Searcher"]:
        return [Searcher(replica, self._block_list) for replica in self.runtime.replicas()]

    def _search(self, waiting: deque[Task]) -> dict[Task, list[Hypothesis]]:
        search = Search[Task](self)
        found: dict[Task, list[Hypothesis]] = {}
        while waiting or search:
            if waiting and len(search) <= self.runtime.max_batch // 2:
                search.add([waiting.popleft() for _ in search.fitting(waiting)])
            found.update(search.step())
        return found


def _search_apart(searchers: Sequence[Searcher], tasks: Sequence[Task]) -> dict[Task, list[Hypothesis]]:
    """On plain threads, because an executor refuses work once a program's main thread has ended."""
    shares = [deque(tasks[first :: len(searchers)]) for first in range(len(searchers))]
    found: dict[Task, list[Hypothesis]] = {}
    errors: list[Exception] = []

    def work(number: int) -> None:
        try:
            found.update(searchers[number]._search(shares[number]))
        except Exception as error:
            errors.append(error)

    threads = [Thread(target=work, args=[number]) for number in range(1, len(searchers))]
    try:
        for thread in threads:
            thread.start()
        work(0)
        for thread in threads:
            thread.join()
    finally:
        for share in shares:  # an interrupt then stops them all
            share.clear()
    if errors:
        raise errors[0]
    return found


class Search(Generic[T]):
    """The tasks now running. For one thread; after an exception, make a new one."""

    def __init__(self, searcher: Searcher) -> None:
        self._searcher, self._runtime = searcher, searcher.runtime
        self._places: dict[Task, int] = {}
        self._unread: list[Beams] = []
        self._batches: dict[tuple[Strategy, int], BeamBatch] = {}

    def __len__(self) -> int:
        return len(self._places)

    def fitting(self, tasks: Iterable[T], leaving: Collection[T] = ()) -> list[T]:
        """The first of some tasks, as many as there is room for once those `leaving` are dropped."""
        held = [places for task, places in self._places.items() if task not in leaving]
        room, fitting = self._runtime.max_places - sum(held), list[T]()
        for task in islice(tasks, max(0, self._runtime.max_batch - len(held))):
            room -= self._searcher.places(task)
            if room < 0 and (held or fitting):
                break
            fitting.append(task)
        return fitting

    def add(self, tasks: Iterable[T]) -> None:
        for task in tasks:
            self._places[task] = self._searcher.places(task)
            self._unread.append(self._searcher.beams(task))

    def drop(self, tasks: Collection[T]) -> None:
        self._places = {task: places for task, places in self._places.items() if task not in tasks}
        self._unread = [request for request in self._unread if request.task not in tasks]
        for batch in self._batches.values():
            if not all(kept := [request.task not in tasks for request in batch.requests]):
                batch.keep(kept)

    def step(self) -> list[tuple[T, list[Hypothesis]]]:
        """Read some prompts, take one decoder step, and return the tasks that it finished."""
        if self._unread:
            self._start(self._take_readable())
        finished = []
        for request in [each for batch in self._batches.values() if batch.requests for each in batch.step()]:
            if request.restart():
                self._unread.append(request)
            else:
                del self._places[request.task]
                ranked = self._searcher.rank(request.task.strategy, request.finished)
                finished.append((cast(T, request.task), ranked))
        return finished

    def _take_readable(self) -> list[Beams]:
        """Prompts that are quickly read pass those that are not. The oldest of those is read in parts."""
        requests, budget = self._unread, self._runtime.max_prefill
        readable, self._unread = [], []
        for request in requests:
            if (tokens := self._runtime.unread(request.task.source, request.task.persona)) <= budget:
                budget -= tokens
                readable.append(request)
            else:
                self._unread.append(request)
        if self._unread:
            self._runtime.read_ahead(self._unread[0].task.source, self._unread[0].task.persona)
        return readable

    def _start(self, requests: list[Beams]) -> None:
        groups = defaultdict(list)
        for request in requests:
            groups[request.task.strategy, self._places[request.task]].append(request)
        for key, group in groups.items():
            if key not in self._batches:
                self._batches[key] = self._searcher.batch(key[0])
            self._batches[key].add(group, self._searcher.encode([request.task for request in group]))
