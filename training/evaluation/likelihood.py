"""The likelihood of given replies, in nats for each pair."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from model_core.network.network import Network
from model_core.runtime.runtime import Runtime, pad
from model_core.subwords import Subwords
from training.evaluation.examples import Encoded

Values = NDArray[np.float64]

BATCH_TOKENS = 1500  # with padding
BATCH_ROWS = 128


class Posterior(NamedTuple):
    """Of each pair, with z drawn from the recognition network."""

    nll: Values  # [pairs], importance-weighted
    reconstruction: Values  # [pairs]
    bow: Values  # [pairs]
    kl: Values  # [pairs, latent size]


def nll(runtime: Runtime, pairs: Sequence[Encoded], noise: Values | None = None) -> Values:
    """Without `noise` [pairs, latent size], a CVAE's z is its prior's mean."""
    values = np.empty(len(pairs))
    for rows in _batches(pairs, runtime):
        sources, personas, targets, _ = zip(*(pairs[row] for row in rows), strict=True)
        state = runtime.encode(sources, personas, None if noise is None else noise[rows])
        values[rows] = -runtime.score(state, targets)
    return values


def nll_from_prior(runtime: Runtime, pairs: Sequence[Encoded], samples: int) -> Values:
    """-log mean p(reply | z) over z from the prior: all that a CVAE's served graphs can tell."""
    shape = (samples, len(pairs), runtime.spec.architecture.latent_size)
    draws = np.random.default_rng(0).standard_normal(shape)
    return -_log_mean_exp(np.stack([-nll(runtime, pairs, noise) for noise in draws]))


def nll_from_posterior(network: Network, pairs: Sequence[Encoded], samples: int) -> Posterior:
    """-log mean p(reply | z) p(z) / q(z) over z from q, and the terms of the training loss."""
    generator, batches = torch.Generator().manual_seed(0), list(_batches(pairs))
    parts = [_posterior(network, [pairs[row] for row in rows], samples, generator) for rows in batches]
    order = np.argsort(np.concatenate(batches))
    return Posterior(*(np.concatenate(part)[order] for part in zip(*parts, strict=True)))


@torch.no_grad()
def _posterior(
    network: Network, pairs: Sequence[Encoded], samples: int, generator: torch.Generator
) -> Posterior:
    assert network.latent is not None
    device = network.embedding.weight.device
    *parts, _ = zip(*pairs, strict=True)
    source, persona, target = (torch.from_numpy(pad(part)).to(device) for part in parts)
    context, condition = network.encode(source, persona)
    prior, posterior = network.latent.prior(condition), network.posterior(target, condition)
    draws = []
    for noise in torch.randn(samples, *prior.mean.shape, generator=generator).to(device):
        z = posterior.draw(noise)
        prior_noise = (z - prior.mean) * torch.exp(-0.5 * prior.log_variance)
        log_ratio = 0.5 * (noise**2 + posterior.log_variance - prior_noise**2 - prior.log_variance).sum(1)
        reconstruction = network.nll(context, network.start(condition, z), target)
        bow = network.latent.bow_loss(
            z, condition, target, (target != Subwords.pad) & (target != Subwords.eos)
        )
        draws.append(torch.stack([log_ratio - reconstruction, reconstruction, bow]))
    log_weights, reconstructions, bows = torch.stack(draws, 1).cpu().double().numpy()
    kl = posterior.divergence(prior).cpu().double().numpy()
    return Posterior(-_log_mean_exp(log_weights), reconstructions.mean(0), bows.mean(0), kl)


def _log_mean_exp(values: Values) -> Values:
    mean: Values = np.logaddexp.reduce(values, axis=0) - np.log(len(values))
    return mean


def _batches(pairs: Sequence[Encoded], runtime: Runtime | None = None) -> Iterator[list[int]]:
    """Pairs of like length, within the runtime's room."""
    places = [runtime.places(len(p.persona) + len(p.source), len(p.target)) if runtime else 0 for p in pairs]
    room = runtime.max_places if runtime else 0
    batch: list[int] = []
    for row in sorted(range(len(pairs)), key=lambda row: (places[row], len(pairs[row].target))):
        size = len(batch) + 1
        full = size > BATCH_ROWS or size * len(pairs[row].target) > BATCH_TOKENS or size * places[row] > room
        if batch and (full or places[row] != places[batch[0]]):
            yield batch
            batch = []
        batch.append(row)
    yield batch
