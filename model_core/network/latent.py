"""The CVAE's networks: Liang's equations 15 to 19."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from model_core.architecture import Architecture
from model_core.network.output import SampledSoftmax, log_softmax


class Gaussian(NamedTuple):
    mean: Tensor
    log_variance: Tensor

    def draw(self, noise: Tensor) -> Tensor:
        """The reparameterisation trick, for standard normal noise."""
        return self.mean + torch.exp(0.5 * self.log_variance) * noise

    def divergence(self, other: "Gaussian") -> Tensor:
        """KL(self || other) of each dimension."""
        log_ratio = self.log_variance - other.log_variance
        distance = (self.mean - other.mean) ** 2 * torch.exp(-other.log_variance)
        return 0.5 * (torch.exp(log_ratio) + distance - 1 - log_ratio)


class Latent(nn.Module):
    def __init__(self, settings: Architecture, condition_size: int, reply_size: int, vocabulary: int) -> None:
        super().__init__()
        self.size = size = settings.latent_size
        self.prior_network = nn.Sequential(
            nn.Linear(condition_size, 2 * size), nn.Tanh(), nn.Linear(2 * size, 2 * size)
        )
        self.recognition_network = nn.Linear(reply_size + condition_size, 2 * size)
        self.bow_network = nn.Sequential(
            nn.Linear(size + condition_size, settings.bow_size),
            nn.Tanh(),
            nn.Linear(settings.bow_size, vocabulary),
        )

    def prior(self, condition: Tensor) -> Gaussian:
        """p(z | c), equation 19."""
        return Gaussian(*self.prior_network(condition).split([self.size] * 2, -1))

    def recognition(self, reply: Tensor, condition: Tensor) -> Gaussian:
        """q(z | x, c), equation 18."""
        joined = torch.cat([reply, condition], -1)
        return Gaussian(*self.recognition_network(joined).float().split([self.size] * 2, -1))

    def bow_loss(
        self,
        z: Tensor,
        condition: Tensor,
        target: Tensor,
        counted: Tensor,
        scored: SampledSoftmax | None = None,
    ) -> Tensor:
        """-log p(x_bow | z, c) of each row, equation 16, over the tokens of target where `counted` holds."""
        hidden, activation, output = self.bow_network
        features = activation(hidden(torch.cat([z, condition], -1)))
        log_probs, columns = log_softmax(output, features, target, scored)
        return -(log_probs.gather(1, columns) * counted).sum(1)
