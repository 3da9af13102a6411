"""How common each token is in replies, and the sampled softmax that rests on it."""

import numpy as np
import torch
from numpy.typing import NDArray

from model_core.checkpoint import ModelSpec
from model_core.network.output import SampledSoftmax
from training.corpus.corpus import Pairs
from training.learning.batches import Indices, sample

COUNTED_PAIRS = 100_000
SMOOTHING = 0.1
FLATTENING = 0.5  # rare tokens are drawn more often than they occur, since a context can make one likely


def token_counts(spec: ModelSpec, pairs: Pairs) -> Indices:
    turns = pairs.replies[sample(len(pairs), COUNTED_PAIRS)]
    starts, ends = pairs.offsets[turns], pairs.offsets[turns + 1]
    places = starts[:, None] + np.arange(spec.architecture.reply_length)
    counts = np.bincount(pairs.tokens[places[places < ends[:, None]]], minlength=len(spec.tokenizer))
    counts[spec.tokenizer.eos] = np.count_nonzero(ends - starts <= spec.architecture.reply_length)
    return counts


def frequencies(spec: ModelSpec, pairs: Pairs) -> NDArray[np.float64]:
    counts = token_counts(spec, pairs) + SMOOTHING
    shares: NDArray[np.float64] = counts / counts.sum()
    return shares


class TokenSampler:
    """Picks about `count` tokens, each weighted by 1 / its chance, so the softmax's sum has no bias."""

    def __init__(self, shares: NDArray[np.float64], count: int) -> None:
        weights = shares**FLATTENING
        falling = np.sort(weights)[::-1]
        # With the i commonest tokens certain, this scale would share out the other draws among the rest.
        scales = (count - np.arange(count)) / np.cumsum(falling[::-1])[::-1][:count]
        self.chances = np.minimum(1, weights * scales.max())

    def draw(self, target: Indices, random: np.random.Generator, device: torch.device) -> SampledSoftmax:
        chances = self.chances.copy()
        chances[target] = 1
        tokens = np.flatnonzero(random.random(len(chances)) < chances)
        log_weights = -np.log(chances[tokens], dtype=np.float32)
        return SampledSoftmax(torch.from_numpy(tokens).to(device), torch.from_numpy(log_weights).to(device))
