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


def total_loss(losses: Losses, kl_weight: float, settings: TrainingSettings) -> Tensor:
    """Liang's equation 17, summed over the batch. Free bits apply to each dimension's mean KL."""
    kl = losses.kl.float().sum(0).clamp(min=settings.free_bits * len(losses.nll)).sum()
    return losses.nll.sum() + kl_weight * kl + settings.bow_weight * losses.bow.sum()
