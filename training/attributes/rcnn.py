"""The recurrent convolutional classifier (Lai et al., 2015) that Zheng's section 4.2 uses."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from model_core.architecture import Architecture
from model_core.network.encoder import Encoder
from model_core.runtime.runtime import pad
from model_core.runtime.signatures import IGNORED
from model_core.subwords import Subwords

SIZES = Architecture(cell="lstm", embedding_size=64, encoder_size=32, dropout=0.0)
FEATURES = 384
ROWS = 256  # turns of similar length read together


class Rcnn(nn.Module):
    """Each token with its left and right context, a tanh layer, the maximum over all tokens, and a softmax.

    Joined turns are unrelated, so context stops at a turn's ends. The maximum over a group is then the
    maximum over its turns, and a turn is read once however many groups it is in.
    """

    def __init__(self, vocabulary: int, classes: Sequence[int]) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, SIZES.embedding_size)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.encoder = Encoder(SIZES)
        self.latent = nn.Linear(SIZES.embedding_size + self.encoder.size, FEATURES)
        self.heads = nn.ModuleList(nn.Linear(FEATURES, count) for count in classes)

    def read(self, turns: Sequence[Sequence[int]]) -> Tensor:
        """[turns, features]. No turn is empty."""
        order = np.argsort([len(turn) for turn in turns], kind="stable")
        chunks = np.split(order, range(ROWS, len(order), ROWS))
        features = [self._read(torch.from_numpy(pad([turns[row] for row in rows]))) for rows in chunks]
        return torch.cat(features)[np.argsort(order)]

    def _read(self, tokens: Tensor) -> Tensor:
        real, words = tokens != Subwords.pad, self.embedding(tokens)
        latent = self.latent(torch.cat([words, self.encoder(words, real)[0]], -1))
        return torch.tanh((latent + IGNORED * ~real.unsqueeze(2)).max(1).values)

    def forward(self, features: Tensor, groups: Tensor, head: int) -> Tensor:
        """groups [n, turns], as rows of features -> logits [n, classes]."""
        if features.requires_grad:
            pooled = F.embedding_bag(groups, features, mode="max")
        else:  # four times as fast, by not noting where each maximum was
            pooled = features.index_select(0, groups[:, 0])
            for rows in groups.T[1:]:
                torch.maximum(pooled, features.index_select(0, rows), out=pooled)
        logits: Tensor = self.heads[head](pooled)
        return logits
