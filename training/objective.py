"""What a training step minimises."""

import numpy as np
from torch import Tensor

from model_core.network.network import Losses
from model_core.personas import NOT_GIVEN
from model_core.tokenizer import EOS, PAD
from training.batches import Indices
from training.settings import TrainingSettings


def withhold(
    source: Indices, persona: Indices, persona_dropout: float, prior_share: float, random: np.random.Generator
) -> tuple[Indices, Indices]:
    """Hide parts of some personas, to train "not given", and all of some inputs, to train p(reply)."""
    bare = random.random((len(source), 1)) < prior_share
    hidden = bare | (random.random(persona.shape) < persona_dropout)
    no_post = np.where(np.arange(source.shape[1]) == 0, EOS, PAD)
    return np.where(bare, no_post, source), np.where(hidden, NOT_GIVEN, persona)


def pair_weights(target: Tensor, mean_length: float, settings: TrainingSettings) -> Tensor:
    """Liang divides each reply's loss by its tokens and the start marker."""
    lengths = (target != PAD).sum(1).float()
    return (mean_length + 1) / (lengths + 1) if settings.loss == "reply" else lengths.new_ones(len(lengths))


def total_loss(losses: Losses, weights: Tensor, kl_weight: float, settings: TrainingSettings) -> Tensor:
    """Liang's equation 17, summed over the batch. Free bits apply to each dimension's mean KL."""
    kl = (weights[:, None] * losses.kl).sum(0).clamp(min=settings.free_bits * weights.sum()).sum()
    return (weights * (losses.nll + settings.bow_weight * losses.bow)).sum() + kl_weight * kl
