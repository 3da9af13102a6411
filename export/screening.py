"""Vocabulary screening: score a shortlist, and the whole vocabulary only where a rare token is likely.

The rare tokens are grouped, and one extra output unit learns each group's total probability. Those
units complete the softmax's normaliser, and tell when a row needs the whole vocabulary after all.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from model_core.tokenizer import EOS, PAD

CONTENDERS = 6
RISK = 0.02
CHUNK = 256


class Screen(NamedTuple):
    shortlist: Tensor  # [tokens]
    weight: Tensor  # [tokens + groups, features]
    bias: Tensor  # [tokens + groups]


class ScreenedVocabulary(nn.Module):
    """Takes the place of `whole`, with the same arguments and results."""

    def __init__(
        self, shortlist: Tensor, layer: nn.Module, units: int, whole: nn.Module, vocabulary: int
    ) -> None:
        super().__init__()
        self.layer, self.whole, self.listed = layer, whole, len(shortlist)
        # A group is offered as PAD, which search never takes. A rare token's place is the first group's.
        self.tokens = nn.Buffer(F.pad(shortlist, (0, units - self.listed), value=PAD))
        self.places = nn.Buffer(
            torch.full((vocabulary,), self.listed).scatter(0, shortlist, torch.arange(self.listed))
        )

    def forward(self, features: Tensor, k: int, probes: Tensor) -> tuple[Tensor, ...]:
        log_probs = self.layer(features).log_softmax(-1)
        values, places = log_probs.topk(k)
        probe_places = self.places[probes]
        screened = (self.tokens[places], values, log_probs.gather(-1, probe_places))
        likely = log_probs[..., self.listed :].amax(-1, keepdim=True) > torch.tensor(RISK).log()
        unsure = torch.cat([likely.long() * self.listed, probe_places], -1).amax(-1) >= self.listed
        rows = unsure.nonzero()
        exact = self.whole(_Rows.apply(features, rows), k, _Rows.apply(probes, rows))
        return tuple(_Replace.apply(old, rows, new) for old, new in zip(screened, exact, strict=True))


class _Rows(torch.autograd.Function):
    @staticmethod
    def forward(_, values, rows):
        return values[rows[:, 0], rows[:, 1]]

    @staticmethod
    def symbolic(graph, values, rows):
        return graph.op("GatherND", values, rows).setType(values.type().with_sizes([None, None]))


class _Replace(torch.autograd.Function):
    @staticmethod
    def forward(_, old, rows, new):
        return old.index_put((rows[:, 0], rows[:, 1]), new)

    @staticmethod
    def symbolic(graph, old, rows, new):
        return graph.op("ScatterND", old, rows, new)


def fit_screen(vocabulary: nn.Linear, features: Tensor, size: int, groups: int) -> Screen:
    """`features` [steps, size] is a sample of what the vocabulary layer sees."""
    weight, bias = vocabulary.weight.detach(), vocabulary.bias.detach()
    usage = sum(F.linear(chunk, weight, bias).softmax(-1).square().sum(0) for chunk in features.split(CHUNK))
    usage[[PAD, EOS]] = torch.inf  # PAD fills out a probe
    order = usage.argsort(descending=True)
    shortlist, rare = order[: size - groups].sort().values, order[size - groups :]
    mean, whiten, colour = _whitening(features)
    members = _cluster(weight[rare] @ colour, groups)
    rare, members = rare[members.argsort()], members.sort().values
    tail, head = (weight[rare], bias[rare]), (weight[shortlist], bias[shortlist])
    targets, listed = [], []
    for chunk in features.split(CHUNK):
        logits = F.linear(chunk, *tail)
        top = logits.amax(1, keepdim=True)
        sums = torch.zeros(groups, len(chunk)).index_add_(0, members, (logits - top).exp().T.contiguous()).T
        targets.append(sums.clamp(min=1e-12).log() + top)
        listed.append(F.linear(chunk, *head).logsumexp(1, keepdim=True))
    unit_weight, unit_bias = _fit_units((features - mean) @ whiten, torch.cat(targets), torch.cat(listed))
    unit_weight = unit_weight @ whiten.T
    return Screen(
        shortlist, torch.cat([head[0], unit_weight]), torch.cat([head[1], unit_bias - unit_weight @ mean])
    )


def _whitening(features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, a matrix that gives centred features unit variance, and its inverse's transpose."""
    variances, axes = torch.linalg.eigh(features.T.cov())
    deviations = (variances.clamp(min=0) + 0.01 * variances.mean() + 1e-12).sqrt()
    return features.mean(0), axes / deviations, axes * deviations


def _cluster(points: Tensor, groups: int) -> Tensor:
    """k-means: tokens whose logits rise and fall together share a group."""
    centres = points[torch.randperm(len(points))[:groups]]
    for _ in range(8):
        members = torch.cdist(points, centres).argmin(1)
        counts = members.bincount(minlength=groups)[:, None]
        centres = torch.where(
            counts > 0, torch.zeros_like(centres).index_add_(0, members, points) / counts, centres
        )
    return members


def _fit_units(white: Tensor, targets: Tensor, listed: Tensor) -> tuple[Tensor, Tensor]:
    """Least squares on the groups' log-sums, then the cross-entropy with the exact softmax."""
    bias = targets.mean(0)
    weight = torch.linalg.solve(
        white.T @ white / len(white) + 1e-2 * torch.eye(white.shape[1]),
        white.T @ (targets - bias) / len(white),
    ).T.contiguous()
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
    return weight.detach(), bias.detach()
