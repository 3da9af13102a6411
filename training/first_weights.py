"""The weights that a training starts from."""

import numpy as np
import torch

from model_core.checkpoint import Blueprint
from model_core.network.network import Network
from model_core.personas import NOT_GIVEN
from model_core.tokenizer import PAD
from training.batches import sample
from training.corpus.corpus import Pairs

COUNTED_PAIRS = 30_000
SMOOTHING = 0.1


@torch.no_grad()
def fresh_network(blueprint: Blueprint, pairs: Pairs) -> Network:
    """Random weights that already predict each token's frequency, which saves the first few hundred steps."""
    network = Network(blueprint)
    target = pairs.arrays(sample(len(pairs), COUNTED_PAIRS), blueprint.architecture)[2]
    counts = np.bincount(target[target != PAD], minlength=len(blueprint.tokenizer)) + SMOOTHING
    log_frequencies = torch.from_numpy(np.log(counts / counts.sum()))
    network.vocabulary.bias.copy_(log_frequencies)
    if network.latent is not None:
        network.latent.bow_network[-1].get_parameter("bias").copy_(log_frequencies)
    return network


@torch.no_grad()
def grown_network(blueprint: Blueprint, base: Network) -> Network:
    """The weights of `base`. Each new speaker or value starts as a copy of "not given"."""
    network = Network(blueprint)
    for name, old in base.named_parameters():
        new = network.get_parameter(name)
        new[: len(old)] = old
        new[len(old) :] = old[NOT_GIVEN]
    return network
