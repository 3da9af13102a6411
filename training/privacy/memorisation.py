"""Keeps a model from learning by heart what only one reply says.

A model memorises a reply by meeting it again and again. So after the first epoch, each word of a reply has
a ceiling, and teaches nothing while the model finds it likelier than that. The ceiling is what the other
replies justify, by an n-gram model that leaves this one out.

A recurrent network overshoots, so its rare words are also pushed back, by the unlikelihood loss of Welleck
et al. (2020). A backbone's are not: it finds many of them likely for good reason.
"""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from model_core.checkpoint import ModelSpec
from model_core.pairs import Batch
from training.corpus.corpus import Flags, Ints, Pairs
from training.learning.batches import sample
from training.privacy.words import Hashes, Rows, WordFinder, Words

PHRASE = 4
"""A word has no ceiling where it ends this many words that another reply has too."""
SLACK = 3
"""How many times likelier than the n-gram model a network may find a word."""
LOW_CEILING = 0.01
"""For a word that other replies use in other places, and for each token of a word that none uses."""
UNSHARED_CEILING = 1e-6
"""For the whole of a word that no other reply uses."""
RARE = 0.05
"""The share of replies below which a word may be pushed back."""
COUNTED_PAIRS = 500_000


class Counts:
    """In how many rows each of some n-grams occurs."""

    def __init__(self, words: Words, ngrams: Hashes) -> None:
        once_a_row = np.unique(words.by_row(ngrams), return_index=True)[1]
        ngrams, counts = np.unique(ngrams[once_a_row], return_counts=True)
        self._ngrams, self._counts = ngrams[counts > 1], counts[counts > 1]

    def in_other_rows(self, ngrams: Hashes) -> Ints:
        if not len(self._ngrams):
            return np.zeros(len(ngrams), np.int64)
        places = np.searchsorted(self._ngrams, ngrams) % len(self._ngrams)
        return np.where(self._ngrams[places] == ngrams, self._counts[places] - 1, 0)


class Ceilings:
    """The replies are counted at the first use, so a training of one epoch never pays for that."""

    def __init__(self, spec: ModelSpec, pairs: Pairs) -> None:
        self.spec, self.pairs = spec, pairs

    def learned_nll(self, batch: Batch, token_nll: Tensor) -> Tensor:
        """token_nll [tokens] -> the same, times 1 below a token's ceiling and 0 or less above it."""
        weights = self._weights(batch, token_nll.detach().cpu().numpy())
        return token_nll * torch.from_numpy(weights).to(token_nll)

    def _weights(self, batch: Batch, token_nll: np.ndarray) -> np.ndarray:
        words = self._finder.find(Rows.of(batch.targets))
        ngrams = words.ngrams(PHRASE)
        counts, contexts = self._counts
        others = [each.in_other_rows(own) for each, own in zip(counts, ngrams, strict=True)]
        ceilings = np.where(others[0], LOW_CEILING, UNSHARED_CEILING)
        for shorter, count, context in zip(ngrams[:-1], others[1:], contexts, strict=True):
            share = count / (context.in_other_rows(words.before(shorter)) + 1)
            ceilings = np.maximum(ceilings, SLACK * share)
        word_chances, token_chances = np.exp(-np.bincount(words.of_token, token_nll)), np.exp(-token_nll)
        free, shared = (others[-1] > 0) | self._copied(words, batch), (others[0] > 0)[words.of_token]
        below = (word_chances < ceilings)[words.of_token] & (shared | (token_chances < LOW_CEILING))
        rare = (others[1] == 0) & (others[0] < RARE * min(len(self.pairs), COUNTED_PAIRS))
        pushed = rare[words.of_token] & (self.spec.base is None)
        chances = np.minimum(np.where(shared, word_chances[words.of_token], token_chances), 0.5)
        # The gradient of -log(1 - p) is that of the NLL times -p / (1 - p).
        return np.where(free[words.of_token] | below, 1.0, -chances / (1 - chances) * pushed)

    def _copied(self, words: Words, batch: Batch) -> Flags:
        """The words that their own prompt holds. From those a network learns to copy."""
        prompts = batch.sources
        if self.spec.base:
            prompts = [(*persona, *source) for persona, source in zip(batch.personas, prompts, strict=True)]
        given = self._finder.find(Rows.of(prompts))
        return np.isin(words.by_row(words.hashes), given.by_row(given.hashes))

    @cached_property
    def _finder(self) -> WordFinder:
        return WordFinder(self.spec.tokenizer)

    @cached_property
    def _counts(self) -> tuple[list[Counts], list[Counts]]:
        """Of the n-grams for n from 1 to PHRASE, and of the words that come before each word."""
        words = self._finder.find(self._replies())
        ngrams = words.ngrams(PHRASE)
        return [Counts(words, own) for own in ngrams], [
            Counts(words, words.before(own)) for own in ngrams[:-1]
        ]

    def _replies(self) -> Rows:
        """A sample can only undercount, which lowers ceilings."""
        pairs = self.pairs
        turns = pairs.replies[sample(len(pairs), COUNTED_PAIRS)]
        starts, ends = pairs.offsets[turns], pairs.offsets[turns + 1]
        lengths = np.minimum(ends - starts, self.spec.architecture.reply_length) + 1
        places = np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
        ended = places == np.repeat(ends, lengths)
        tokens = pairs.tokens[places - ended].astype(np.int32)
        return Rows(np.where(ended, self.spec.tokenizer.eos, tokens), lengths)
