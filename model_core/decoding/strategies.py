"""How each strategy chooses among a step's candidates, and ranks finished replies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from model_core.runtime.interface import Floats, Ints


@dataclass(frozen=True, eq=False)
class Task:
    """One request, as search sees it."""

    source: Sequence[int]
    persona: Sequence[int]
    strategy: "Strategy"
    max_length: int
    min_length: int = 1
    seed: int = 0
    temperature: float = 0.7
    top_p: float = 0.9


class Candidates(NamedTuple):
    """Each [requests, beams, candidates]."""

    log_probs: Floats  # -inf where a beam has fewer
    totals: Floats  # the beam's score if it took this token


@dataclass(frozen=True)
class Strategy:
    """Liang's beam search: the best B of B x B candidates by summed log-probability, until B have ended."""

    width: int
    blocks_repeats: bool = False
    prior_weight: float = 0.0
    prior_steps: int = 0
    information_cap: float = 0.0
    length_power: float = 0.0
    length_bonus: float = 0.0
    unfinished_penalty: float = 0.0
    latent_scale: float = 1.0
    merges_duplicates: bool = False

    @property
    def candidates(self) -> int:
        """Tokens considered for each beam, and kept for each request."""
        return self.width

    @property
    def pool(self) -> int:
        """Finished replies at which search stops."""
        return self.width

    def choose(self, candidates: Candidates, tasks: Sequence[Task], steps: Ints) -> Ints:
        """Each request's choices, best first, as places in its flattened candidates."""
        totals = candidates.totals.reshape(len(steps), -1)
        return (-totals).argsort(1, kind="stable")[:, : self.candidates]

    def information(self, log_probs: Floats, priors: Floats) -> Floats:
        """The reward for tokens that the post and persona made likelier: their mutual information.

        It is capped, or an unlikely token would win merely by being far less likely in general.
        """
        reward: Floats = self.prior_weight * np.minimum(log_probs - priors, self.information_cap)
        return reward

    def rank(self, total: float, length: int, ended: bool) -> float:
        score: float = total / length**self.length_power + self.length_bonus * length
        return score if ended else score - self.unfinished_penalty


@dataclass(frozen=True)
class Beam(Strategy):
    """The default. It keeps the beam full while replies end, and prefers those that fit the post."""

    blocks_repeats: bool = True
    prior_weight: float = 1.0
    information_cap: float = 2.0
    prior_steps: int = 6
    length_power: float = 0.7
    unfinished_penalty: float = 10.0
    latent_scale: float = 0.7
    merges_duplicates: bool = True

    @property
    def candidates(self) -> int:
        return 2 * self.width

    @property
    def pool(self) -> int:
        return self.width + 1


@dataclass(frozen=True)
class Sample(Beam):
    """Each beam draws a reply of its own from its likeliest tokens. They are ranked like the default's."""

    @property
    def candidates(self) -> int:
        return 32

    @property
    def pool(self) -> int:
        return self.width

    def choose(self, candidates: Candidates, tasks: Sequence[Task], steps: Ints) -> Ints:
        temperatures, top_p = np.array([(task.temperature, task.top_p) for task in tasks]).T[:, :, None, None]
        log_probs = np.maximum(candidates.log_probs, -1e30, dtype=np.float64)
        weights = np.exp((log_probs - log_probs[..., :1]) / np.maximum(temperatures, 1e-6))
        mass = weights.cumsum(-1)
        nucleus = np.where(mass >= top_p * mass[..., -1:], mass, np.inf).min(-1, keepdims=True)
        draws = [
            np.random.default_rng((task.seed, step)).random(self.width)
            for task, step in zip(tasks, steps, strict=True)
        ]
        # Before its first token a request has one beam, from which all its draws start.
        beams = np.where(steps[:, None] == 0, 0, np.arange(self.width))
        rows = np.arange(len(tasks))[:, None]
        chosen: Ints = (mass[rows, beams] < np.array(draws)[..., None] * nucleus[rows, beams]).sum(-1)
        return beams * self.candidates + chosen
