"""The output layer: Zheng's equation 2, and equation 5, the persona-aware bias (PAB)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from model_core.architecture import Architecture


class SampledSoftmax(NamedTuple):
    """The part of a large vocabulary that a training step scores. It holds every target."""

    tokens: Tensor  # [n], ascending
    log_weights: Tensor  # [n]: the log of how many tokens each one stands for


def log_softmax(
    layer: nn.Module, features: Tensor, targets: Tensor, scored: SampledSoftmax | None
) -> tuple[Tensor, Tensor]:
    """features [rows, size] -> log-probabilities [rows, n] under a linear layer, and the targets' columns."""
    if scored is None:
        return layer(features).float().log_softmax(-1), targets
    weight, bias = (layer.get_parameter(name).index_select(0, scored.tokens) for name in ("weight", "bias"))
    logits = F.linear(features, weight, bias + scored.log_weights)
    return logits.float().log_softmax(-1), torch.searchsorted(scored.tokens, targets.contiguous())


class Readout(nn.Module):
    """The features that the vocabulary matrix multiplies.

    PAB's g W1 s + (1 - g) W2 v is one product, [W1 W2] [g s; (1 - g) v]. With tied embeddings that
    matrix is the embedding table times a projection.
    """

    def __init__(self, settings: Architecture, bias_size: int) -> None:
        super().__init__()
        self.gate = nn.Linear(settings.decoder_size, 1, bias=False) if bias_size else None  # V_o
        joined = settings.decoder_size + bias_size
        self.size = settings.embedding_size if settings.tie_embeddings else joined
        self.projection = (
            nn.Linear(joined, self.size, bias=False) if settings.tie_embeddings else nn.Identity()
        )
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, state: Tensor, persona: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """state [..., decoder_size], persona [..., bias_size] -> features [..., size], gate [..., 1]."""
        state = self.dropout(state)
        if self.gate is None or persona is None:
            return self.projection(state), None
        gate = torch.sigmoid(self.gate(state))
        return self.projection(torch.cat([gate * state, (1 - gate) * persona], -1)), gate
