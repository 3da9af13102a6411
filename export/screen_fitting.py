"""Chooses the shortlist, groups the other tokens, and fits an output unit to each group's probability."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from export.calibration import random_personas
from model_core.network.network import Network
from model_core.subwords import MARKERS, Subwords
from model_core.torch_runtime.backend import eager_runtime

CHUNK = 256
VOICES = 3
EMPTY = -100.0  # the logit of a group that clustering left without tokens
LEAST_SHARE = 0.2  # a rare token that becomes likely where the sample never went must still stand out


class Screen(NamedTuple):
    shortlist: Tensor  # [tokens]
    weight: Tensor  # [tokens + groups, features]
    bias: Tensor  # [tokens + groups]
    shares: Tensor  # [groups]: how much of a likely group's probability its best token has


def choose_shortlist(network: Network, features: Tensor, size: int) -> Tensor:
    """The tokens that the network favours, and the rare ones that would make leads of them.

    `features` [steps, size] is a sample of what the vocabulary layer sees.
    """
    usage = torch.zeros(network.vocabulary.out_features)
    for chunk in features[::2].split(CHUNK):  # squared, to favour tokens that are sometimes the likeliest
        usage += network.vocabulary(chunk).softmax(-1).square_().sum(0)
    usage[[Subwords.pad, Subwords.eos]] = torch.inf  # padding fills out the target ids
    favoured = usage.topk(size)
    followers = _followers(network, favoured.indices)
    usage.scatter_reduce_(
        0, followers.flatten(), favoured.values.repeat_interleave(followers.shape[1]), "amax"
    )
    return usage.topk(size).indices.sort().values


def fit_screen(vocabulary: nn.Linear, features: Tensor, shortlist: Tensor, groups: int) -> Screen:
    weight, bias = vocabulary.weight.detach(), vocabulary.bias.detach()
    rare = _rare(len(bias), shortlist).nonzero()[:, 0]
    mean, whiten, colour = _whitening(features)
    sample = features[torch.randperm(len(features))[: 4 * CHUNK]]
    members = _cluster(weight[rare] @ colour, vocabulary(sample).softmax(-1).mean(0)[rare] + 1e-12, groups)
    rare, sizes = rare[members.argsort()], members.bincount(minlength=groups).tolist()
    head = (weight[shortlist], bias[shortlist])
    listed = torch.cat([F.linear(chunk, *head).logsumexp(1, keepdim=True) for chunk in features.split(CHUNK)])
    totals, peaks = torch.full((2, len(features), groups), EMPTY)
    for group, tokens in enumerate(rare.split(sizes)):
        if len(tokens):
            logits = F.linear(features, weight[tokens], bias[tokens])
            totals[:, group], peaks[:, group] = logits.logsumexp(1), logits.amax(1)
    unit_weight, unit_bias = _fit_units((features - mean) @ whiten, totals, listed)
    unit_weight = unit_weight @ whiten.T
    shares = ((2 * (totals - listed)).softmax(0) * (peaks - totals).exp()).sum(0).clamp(min=LEAST_SHARE)
    units = torch.cat([head[0], unit_weight]), torch.cat([head[1], unit_bias - unit_weight @ mean])
    return Screen(shortlist, *units, shares)


def find_leads(network: Network, shortlist: Tensor) -> Tensor:
    """The tokens that are rare, or that a rare one often follows: "peanut", or the start of a long word.

    The groups miss such a sudden rise of one token, unless the sample happened to show it.
    """
    leads = _rare(network.vocabulary.out_features, shortlist)
    leads[shortlist] = leads[_followers(network, shortlist)].any(1)
    leads[:MARKERS] = False
    return leads


def _rare(vocabulary: int, shortlist: Tensor) -> Tensor:
    return torch.ones(vocabulary, dtype=torch.bool).scatter(0, shortlist, False)


def _followers(network: Network, tokens: Tensor) -> Tensor:
    """[tokens, n]: what is likeliest, or nearly so, after each one as a reply's first."""
    runtime = eager_runtime(network)
    personas = random_personas(VOICES, network.spec.personas.sizes).tolist()
    first = np.full((VOICES, 1), Subwords.bos)
    state = runtime.step(runtime.encode([[Subwords.eos]] * VOICES, personas), first, 0 * first, 1).state
    found = []
    for chunk in tokens.split(CHUNK // VOICES):
        fed = np.tile(chunk.numpy(), (VOICES, 1))
        step = runtime.step(state, fed, 0 * fed, 3)
        strong = step.log_probs > step.log_probs[..., :1] - 1
        found.append(np.concatenate(np.where(strong, step.best, step.best[..., :1]), 1))
    return torch.from_numpy(np.vstack(found))


def _whitening(features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, a matrix that gives centred features unit variance, and its inverse's transpose."""
    variances, axes = torch.linalg.eigh(features.T.cov())
    deviations = (variances.clamp(min=0) + 0.01 * variances.mean() + 1e-12).sqrt()
    return features.mean(0), axes / deviations, axes * deviations


def _cluster(points: Tensor, masses: Tensor, groups: int) -> Tensor:
    """k-means: tokens whose logits rise and fall together share a group.

    It is weighted by probability, because one group that held much of it would often look likely.
    """
    centres = points[masses.multinomial(groups)]
    for _ in range(8):
        members = torch.cdist(points, centres).argmin(1)
        totals = members.bincount(masses, groups)[:, None]
        sums = torch.zeros_like(centres).index_add_(0, members, points * masses[:, None])
        centres = torch.where(totals > 0, sums / totals, centres)
    return members


def _fit_units(white: Tensor, targets: Tensor, listed: Tensor) -> tuple[Tensor, Tensor]:
    """Least squares on the groups' log-sums, then the cross-entropy with the exact softmax."""
    bias = targets.mean(0)
    moments = white.T @ white + 0.01 * len(white) * torch.eye(white.shape[1])
    weight = torch.linalg.solve(moments, white.T @ (targets - bias)).T.contiguous()
    exact = torch.cat([listed, targets], 1).softmax(1)
    with torch.enable_grad():
        optimiser = torch.optim.Adam(
            [
                {"params": [weight.requires_grad_()], "lr": 1e-3},
                {"params": [bias.requires_grad_()], "lr": 1e-2},
            ],
            eps=1e-12,
        )
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, 200)
        for rows in torch.randint(len(white), (200, 1024)):
            optimiser.zero_grad()
            F.cross_entropy(
                torch.cat([listed[rows], F.linear(white[rows], weight, bias)], 1), exact[rows]
            ).backward()
            optimiser.step()
            schedule.step()
    fitted = torch.cat([listed, F.linear(white, weight, bias)], 1).softmax(1)
    # Each group's mean probability comes out right, so that the normaliser errs to neither side.
    correction = (exact.mean(0) + 1e-12).log() - (fitted.mean(0) + 1e-12).log()
    return weight.detach(), (bias + correction[1:] - correction[0]).detach()
