"""Vocabulary screening: score a shortlist, and the whole vocabulary only where a rare token is likely.

The rare tokens are grouped, and one extra output unit estimates each group's total probability. Those
units complete the softmax's normaliser, and tell when a row needs the whole vocabulary after all.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from export.screen_fitting import Screen

RISK = 0.1
"""A row needs the whole vocabulary when a rare token may have this share of the best one's probability,"""
NEAR_LAST = 0.5
"""and this share of the last candidate's."""


class ScreenedVocabulary(nn.Module):
    """Takes the place of `whole`, with the same arguments and results. `layer` is the screen's, in int8.

    `leads` [vocabulary] marks the tokens after which a row is always scored on the whole vocabulary.
    """

    def __init__(self, screen: Screen, layer: nn.Module, whole: nn.Module, leads: Tensor) -> None:
        super().__init__()
        self.layer, self.whole, self.listed = layer, whole, len(screen.shortlist)
        self.leads = nn.Buffer(leads.unsqueeze(1).float())
        self.weight, self.bias = nn.Buffer(screen.weight), nn.Buffer(screen.bias)
        self.tokens, self.log_shares = (
            nn.Buffer(screen.shortlist),
            nn.Buffer(screen.shares.log()),
        )
        # A rare token's place is the first group's.
        places = torch.full(leads.shape, self.listed)
        self.places = nn.Buffer(places.scatter(0, screen.shortlist, torch.arange(self.listed)))

    def forward(self, features: Tensor, k: int, target_ids: Tensor, fed: Tensor) -> tuple[Tensor, ...]:
        *screened, doubt = self.screen(features, k, target_ids, fed)
        rows = (doubt > 0).nonzero()
        exact = self.whole(_Rows.apply(features, rows), k, _Rows.apply(target_ids, rows))
        return tuple(_Replace.apply(old, rows, new) for old, new in zip(screened, exact, strict=True))

    def screen(self, features: Tensor, k: int, target_ids: Tensor, fed: Tensor) -> tuple[Tensor, ...]:
        """The results, and then a number for each row that is positive if it needs the whole vocabulary."""
        logits = self.layer(features)
        log_probs = logits.log_softmax(-1)
        listed, groups = log_probs.split([self.listed, len(self.log_shares)], -1)
        values, places = listed.topk(k)
        target_places, column = self.places[target_ids], features.unsqueeze(3)

        # Most of int8's error arises in this last product, so the few results that count are redone in fp32.
        best, targets = (
            (self.weight[own] @ column).squeeze(3) + self.bias[own] for own in (places, target_places)
        )
        normaliser = logits.amax(-1, True) - log_probs.amax(-1, True)
        errors = (best - normaliser - values).unsqueeze(3)
        normaliser = normaliser + (values.exp().unsqueeze(2) @ errors).squeeze(3)

        rare = target_places.float() - (self.listed - 1)
        bars = [values.amax(-1, True) + math.log(RISK), values.amin(-1, True) + math.log(NEAR_LAST)]
        doubts = [groups + self.log_shares - torch.cat(bars, -1).amax(-1, True), self.leads[fed], rare]
        return self.tokens[places], best - normaliser, targets - normaliser, torch.cat(doubts, -1).amax(-1)


class _Rows(torch.autograd.Function):
    """Indexing by pairs, as one ONNX node where the exporter would write a dozen."""

    @staticmethod
    def forward(_: Any, values: Tensor, rows: Tensor) -> Tensor:
        return values[rows[:, 0], rows[:, 1]]

    @staticmethod
    def symbolic(graph: Any, values: Any, rows: Any) -> Any:
        return graph.op("GatherND", values, rows).setType(values.type().with_sizes([None, None]))


class _Replace(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, old: Tensor, rows: Tensor, new: Tensor) -> Tensor:
        return old.index_put((rows[:, 0], rows[:, 1]), new)

    @staticmethod
    def symbolic(graph: Any, old: Any, rows: Any, new: Any) -> Any:
        return graph.op("ScatterND", old, rows, new)
