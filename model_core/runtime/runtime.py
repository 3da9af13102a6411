"""The step interface: all that search and evaluation see of a network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from model_core.checkpoint import ModelSpec

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Rows = Sequence[Sequence[int]]

State = Any
"""A runtime's own record of some requests. A method that returns a state may have used up the one given."""


class Step(NamedTuple):
    state: State
    best: Ints  # [requests, beams, k], the likeliest token first
    log_probs: Floats  # [requests, beams, k]
    target_log_probs: Floats  # [requests, beams, targets]
    explanation: Floats  # [requests, beams, n]: attribute weights, then the PAB gate, where a model has them


class Setup(Protocol):
    """What runs the network."""

    name: str
    device: str
    precision: str


class Runtime(ABC):
    max_places = 0
    """The most `places` of the requests that run together."""
    max_prefill = 0
    """The most `unread` tokens that are read between two steps."""

    def __init__(self, backend: Setup, spec: ModelSpec) -> None:
        self.backend, self.spec = backend, spec
        self.vocabulary = len(spec.tokenizer)
        self.max_batch = 512 if backend.device == "cuda" else 64

    def replicas(self) -> Sequence["Runtime"]:
        """None, or several runtimes that share out this one's threads, where that is quicker."""
        return ()

    def places(self, prompt_tokens: int, reply_tokens: int) -> int:
        """The tokens that the state holds for a request. Only requests with equal places share a state."""
        return 0

    def unread(self, source: Sequence[int], persona: Sequence[int]) -> int:
        """The tokens that `encode` would have to compute, where they are many enough to matter."""
        return 0

    def read_ahead(self, source: Sequence[int], persona: Sequence[int]) -> None:  # noqa: B027 - optional
        """Compute a few of the unread tokens, for a later `encode`."""

    @abstractmethod
    def encode(self, sources: Rows, personas: Rows, noise: Floats | None = None) -> State:
        """`noise` [requests, latent size] places a CVAE's z in its prior. Without it, z is the mean."""

    @abstractmethod
    def step(self, state: State, tokens: Ints, parents: Ints, k: int, target_ids: Ints | None = None) -> Step:
        """Beam j of request i continues its beam parents[i, j] with tokens[i, j].

        A request's unused beams come last, and have the parent -1.
        """

    @abstractmethod
    def widen(self, state: State, row: int, k: int) -> Step:
        """The step that gave this state, for one request, with k candidates. The state stays usable."""

    @abstractmethod
    def select(self, state: State, rows: Ints) -> State:
        """The state of some requests, each named once, in the order given."""

    @abstractmethod
    def repeat(self, state: State, count: int) -> State:
        """Copies of one request. The state stays usable."""

    @abstractmethod
    def join(self, first: State, second: State) -> State: ...

    @abstractmethod
    def follow(self, state: State, replies: Rows) -> tuple[Floats, Floats]:
        """Feed each request a given reply: each token's log-probability (0 past the end) and explanation."""

    def score(self, state: State, replies: Rows) -> Floats:
        """log p of each request's given reply, which ends with EOS if its end is to count."""
        scores: Floats = self.follow(state, replies)[0].sum(1, dtype=np.float64)
        return scores


def round_up(count: int, least: int = 1) -> int:
    """To a power of two."""
    return max(least, 1 << (count - 1).bit_length())


def pad(rows: Rows) -> Ints:
    """Shorter rows end in zeros."""
    array = np.zeros((len(rows), max(map(len, rows), default=0)), np.int64)
    for index, row in enumerate(rows):
        array[index, : len(row)] = row
    return array
