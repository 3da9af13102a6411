"""Gives rare words their due, where every word of a corpus is a token.

Training all but rules out the words that it never sees, though the vocabulary has those of every split. So
words are grouped by their count in training, and each group's output bias moves until the model expects it as
often as the validation split has it.
"""

from pathlib import Path

import numpy as np
import torch

from model_core.network.network import Network
from model_core.network.weights import load_network, save_weights
from model_core.runtime.runtime import pad
from model_core.subwords import Subwords
from training.corpus.corpus import Pairs
from training.learning.batches import bucket, sample
from training.learning.frequencies import token_counts
from training.runs.folder import corpus_of

PAIRS = 4000
COMMON = 64  # words at least this frequent are one group
BATCH_TOKENS = 300


def calibrate_run(run: Path) -> None:
    network, corpus = load_network(run), corpus_of(run)
    assert corpus is not None
    calibrate(network, token_counts(network.spec, corpus.split("train")), corpus.split("valid"))
    save_weights(network, run)


def calibrate(network: Network, counts: np.ndarray, valid: Pairs) -> None:
    """The groups have the counts 0, 1, 2 to 3, 4 to 7, and so on."""
    architecture, groups = network.spec.architecture, np.frexp(np.minimum(counts, COMMON))[1]
    bias = network.requires_grad_(False).vocabulary.bias.requires_grad_()
    seen = np.zeros(len(bias))
    torch.manual_seed(0)
    for batch in bucket(valid, sample(len(valid), PAIRS), architecture, BATCH_TOKENS):
        source, persona, target = map(pad, valid.batch(batch, network.spec))
        network(*map(torch.from_numpy, (source, persona, target))).nll.sum().backward()
        seen += np.bincount(target[target != Subwords.pad], minlength=len(bias))
    expected = seen + bias.grad.numpy()  # the gradient is each word's expected count less its true one
    seen, expected = np.bincount(groups, seen), np.bincount(groups, expected)
    ratios = np.divide(seen, expected, out=np.ones_like(seen), where=(seen > 0) & (expected > 0))
    bias.data += torch.from_numpy(np.log(ratios)[groups]).float()
    network.requires_grad_()  # a run stores only the weights that are not frozen
