"""What a network's layers see in use. The network talks to itself, so export needs no training data."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from model_core.decoding.blocklist import BlockList
from model_core.decoding.search import Searcher
from model_core.decoding.strategies import Sample, Task
from model_core.network.network import Network
from model_core.network.trainable import Trainable
from model_core.runtime.runtime import Rows
from model_core.torch_runtime.backend import eager_runtime

ROUNDS = 4
STEPS = 20
REACH = 512


@dataclass(frozen=True)
class FreeSample(Sample):
    """One draw that follows the network far into its rare tokens."""

    width: int = 1
    blocks_repeats: bool = False
    prior_steps: int = 0
    latent_scale: float = 1.0
    reach: int = REACH

    @cached_property
    def candidates(self) -> int:
        return self.reach


class Inputs:
    """Statistics of one linear layer's inputs."""

    def __init__(self) -> None:
        self.largest = 0.0
        self.moments: Tensor | float = 0.0  # the sum of x x^T

    def add(self, inputs: Tensor) -> None:
        rows = inputs.flatten(0, -2)
        self.largest = max(self.largest, float(rows.abs().max()))
        self.moments = self.moments + rows.T @ rows


@torch.no_grad()
def calibrate(network: Network, conversations: int) -> tuple[dict[nn.Module, Inputs], Tensor]:
    """Each linear layer's input statistics, and the features [steps, size] that the vocabulary saw."""
    seen: dict[nn.Module, Inputs] = defaultdict(Inputs)
    layers = [module for module in network.modules() if isinstance(module, nn.Linear)]
    hooks = [
        layer.register_forward_pre_hook(lambda layer, given: seen[layer].add(given[0])) for layer in layers
    ]
    features: list[Tensor] = []
    hooks += [network.vocabulary.register_forward_pre_hook(lambda _, given: features.append(given[0][:, 0]))]
    list(self_play(network, conversations))
    for hook in hooks:
        hook.remove()
    return seen, torch.cat(features)


def random_personas(count: int, sizes: tuple[int, ...]) -> Tensor:
    """ids [count, places], "not given" among them."""
    return (torch.rand(count, len(sizes)) * torch.tensor(sizes)).long()


def self_play(network: Network, conversations: int) -> Iterator[list[tuple[int, ...]]]:
    """Each round's sampled replies."""
    settings, tokenizer = network.spec.architecture, network.spec.tokenizer
    searcher = searcher_of(network)
    turns: list[list[tuple[int, ...]]] = [[] for _ in range(conversations)]
    for _ in range(ROUNDS):
        personas = random_personas(conversations, network.spec.personas.sizes).tolist()
        sources = [tokenizer.join_turns(said[-1 - settings.history :], settings.window)[0] for said in turns]
        replies = sampled_replies(searcher, sources, personas)
        for said, reply in zip(turns, replies, strict=True):
            said.append(reply)
        yield replies


def searcher_of(network: Trainable) -> Searcher:
    return Searcher(eager_runtime(network), BlockList([]))


def sampled_replies(
    searcher: Searcher, sources: Rows, personas: Rows, least: int = 1
) -> list[tuple[int, ...]]:
    """Half are drawn cooler, to visit the states that beam search does."""
    strategy = FreeSample(reach=min(REACH, searcher.runtime.vocabulary))
    seeds = torch.randint(1 << 31, (len(sources),)).tolist()
    tasks = [
        Task(source, persona, strategy, STEPS, least, seed, temperature=1 / (1 + seed % 2), top_p=1)
        for source, persona, seed in zip(sources, personas, seeds, strict=True)
    ]
    return [ranked[0].tokens if ranked else () for ranked in searcher.search(tasks)]
