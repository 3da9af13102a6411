"""What a training step minimises."""

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from model_core.network.trainable import Losses
from model_core.personas import NOT_GIVEN
from training.corpus.corpus import Flags, Ints
from training.settings.training import TrainingSettings


def withhold(
    persona: Ints, persona_dropout: ArrayLike, prior_share: float, random: np.random.Generator
) -> tuple[Ints, Flags]:
    """Hide parts of some personas, to train "not given". Mark some pairs as bare, to train p(reply)."""
    bare = random.random((len(persona), 1)) < prior_share
    hidden = bare | (random.random(persona.shape) < np.asarray(persona_dropout))
    return np.where(hidden, NOT_GIVEN, persona), bare[:, 0]


def pair_weights(lengths: Tensor, mean_length: float, settings: TrainingSettings) -> Tensor:
    """Liang divides each reply's loss by its tokens and the start marker."""
    return (mean_length + 1) / (lengths + 1) if settings.loss == "reply" else lengths.new_ones(len(lengths))


def total_loss(losses: Losses, weights: Tensor, kl_weight: float, settings: TrainingSettings) -> Tensor:
    """Liang's equation 17, summed over the batch. Free bits apply to each dimension's mean KL."""
    kl = (weights[:, None] * losses.kl).sum(0).clamp(min=settings.free_bits * weights.sum()).sum()
    return (weights * (losses.nll + settings.bow_weight * losses.bow)).sum() + kl_weight * kl
