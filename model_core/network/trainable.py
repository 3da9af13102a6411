"""What training needs of any network."""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from model_core.checkpoint import ModelSpec
from model_core.pairs import Batch


class Losses(NamedTuple):
    """Of each pair, in nats. Without a latent variable, `kl` and `bow` are zero."""

    nll: Tensor  # [batch], summed over the reply's tokens
    kl: Tensor  # [batch, latent size or 1]
    bow: Tensor  # [batch]
    token_nll: Tensor  # [tokens]: the terms of `nll`, row after row

    @classmethod
    def without_latent(cls, nll: Tensor, token_nll: Tensor) -> "Losses":
        return cls(nll, nll.new_zeros(len(nll), 1), nll.new_zeros(len(nll)), token_nll)


def pair_sums(values: Tensor, lengths: Tensor) -> Tensor:
    """values [tokens], row after row -> [batch]."""
    return values.new_zeros(len(lengths)).index_add(0, torch.repeat_interleave(lengths), values)


class Role(NamedTuple):
    """How the optimiser treats a weight."""

    rate: Literal["full", "state", "start"] = "full"
    """The learning rate itself, or its `state_rate` or `start_rate` share."""
    table: Literal["tokens", "personas"] | None = None
    """What it has a row for, if it is a table."""


class Trainable(nn.Module, ABC):
    """`forward` takes what `collate` gives, and returns Losses."""

    spec: ModelSpec

    @abstractmethod
    def collate(self, batch: Batch) -> tuple[Tensor, ...]: ...

    @abstractmethod
    def roles(self) -> dict[Tensor, Role]:
        """Of each weight that is trained."""

    def freeze_in(self, dtype: torch.dtype) -> None:
        """Keep the matrices that are not trained in the type that autocast would convert them to."""
        for weight in self.parameters():
            if weight.dim() > 1 and not weight.requires_grad:
                weight.data = weight.data.to(dtype)

    def trained_weights(self) -> dict[str, nn.Parameter]:
        """What a run stores. A tied matrix is there once, under its first name."""
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}
