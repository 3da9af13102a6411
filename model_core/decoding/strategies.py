"""How each strategy orders a step's candidates, and ranks finished replies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from model_core.runtime.runtime import Floats, Ints

SPARE = 5
"""Candidates fetched for each beam beyond those that it could use, in place of banned ones."""
PLAUSIBLE = 0.1
"""The share of the likeliest token's probability below which a token in a reply's opening is fined."""
PENALTY = 50.0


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
    numbers: frozenset[str] | None = None
    """The numbers that the reply may state, as `numbers_in` spells them. None allows any."""


@dataclass(frozen=True)
class Strategy:
    """Liang's beam search: the best B of B x B candidates by summed log-probability, until B have ended."""

    width: int
    refills: bool = False
    """A reply that ends gives its place in the beam to the next candidate."""
    blocks_repeats: bool = False
    prior_steps: int = 0
    prior_weight: float = 0.0
    largest_gain: float = 1.5
    """In nats, for one token. Odd tokens gain most, so the reward is mainly for avoiding generic ones."""
    length_bonus: float = 0.0
    rewarded_length: int = 0
    """Past it, the bonus would pay for stock phrases tacked on."""
    unfinished_penalty: float = 0.0
    latent_scale: float = 1.0
    """How far from the prior's mean a CVAE's z is drawn, in standard deviations."""
    merges_duplicates: bool = False

    @cached_property
    def candidates(self) -> int:
        """Tokens considered for each beam."""
        return self.width + SPARE

    def queues(self, log_probs: Floats, totals: Floats, progress: Sequence[tuple[Task, int]]) -> Ints:
        """Candidates [requests, beams, k] -> their flat places in order of preference, [requests, queues, n].

        The beam's places are shared out among the queues.
        """
        return (-totals).reshape(len(totals), 1, -1).argsort(kind="stable")

    def information(self, log_probs: Floats, priors: Floats) -> Floats:
        """The reward for tokens that the post and persona made likelier: their mutual information.

        Nonsense is rarer still in general than in this context, so three guards keep it from being paid for:
        the gain is capped, the reward fades where the model is sure, and implausible tokens are fined.
        """
        best = log_probs[..., :1]
        gain = np.minimum(log_probs - priors, self.largest_gain)
        reward = self.prior_weight * (1 - np.exp(best)) * gain
        return np.where(log_probs < best + math.log(PLAUSIBLE), -PENALTY, reward)

    def rank(self, total: float, length: int, ended: bool) -> float:
        score = total + self.length_bonus * min(length, self.rewarded_length)
        return score if ended else score - self.unfinished_penalty


@dataclass(frozen=True)
class Beam(Strategy):
    """The default. It keeps the beam full while replies end, and prefers those that fit the post."""

    refills: bool = True
    blocks_repeats: bool = True
    prior_steps: int = 5
    prior_weight: float = 3.0
    length_bonus: float = 1.0
    rewarded_length: int = 8
    unfinished_penalty: float = 10.0
    latent_scale: float = 0.2
    merges_duplicates: bool = True


@dataclass(frozen=True)
class Sample(Beam):
    """Each beam draws a reply of its own from its likeliest tokens. They are ranked like the default's."""

    refills: bool = False

    @cached_property
    def candidates(self) -> int:
        return 32

    def queues(self, log_probs: Floats, totals: Floats, progress: Sequence[tuple[Task, int]]) -> Ints:
        """A queue for each beam, shuffled by the Gumbel trick: its first allowed token is a fair draw."""
        shape = (self.width, log_probs.shape[2])
        noise = np.array(
            [np.random.default_rng((task.seed, steps)).gumbel(size=shape) for task, steps in progress]
        )
        settings = np.array([(task.temperature, task.top_p, steps) for task, steps in progress])
        temperature, top_p, steps = settings.T[..., None, None]
        # Before its first token a request has one beam, from which all its draws start.
        beams = np.where(steps > 0, np.arange(self.width)[:, None], 0)
        scaled = np.take_along_axis(log_probs - log_probs[..., :1], beams.clip(max=totals.shape[1] - 1), 1)
        scaled = scaled / np.maximum(temperature, 1e-6)
        weights = np.exp(scaled)
        mass = weights.cumsum(-1)
        outside = mass - weights >= top_p * mass[..., -1:]
        queues: Ints = beams * shape[1] + np.lexsort((-(scaled + noise), outside))
        return queues
