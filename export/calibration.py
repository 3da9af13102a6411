"""What a network's layers see in use. The network talks to itself, so export needs no training data."""

from collections import defaultdict
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from model_core.network.decoder import Context
from model_core.network.network import Network
from model_core.runtime.runtime import pad
from model_core.tokenizer import BOS, EOS, MARKERS, join_turns

ROUNDS = 4
STEPS = 20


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
    features = [part for _, parts in self_play(network, conversations) for part in parts]
    for hook in hooks:
        hook.remove()
    return seen, torch.cat(features)


def random_personas(count: int, sizes: tuple[int, ...]) -> Tensor:
    """ids [count, places], "not given" among them."""
    return (torch.rand(count, len(sizes)) * torch.tensor(sizes)).long()


def self_play(network: Network, conversations: int) -> Iterator[tuple[list[list[int]], list[Tensor]]]:
    """Each round's sampled replies, and each of its steps' features."""
    settings, sizes = network.spec.architecture, network.spec.personas.sizes
    turns: list[list[list[int]]] = [[] for _ in range(conversations)]
    for _ in range(ROUNDS):
        source = pad([join_turns(said[-1 - settings.history :], settings.window)[0] for said in turns])
        persona = random_personas(conversations, sizes)
        replies, features = _sample(network, torch.from_numpy(source), persona)
        for said, reply in zip(turns, replies, strict=True):
            said.append(reply)
        yield replies, features


def _sample(network: Network, source: Tensor, persona: Tensor) -> tuple[list[list[int]], list[Tensor]]:
    context, condition = network.encode(source, persona)
    latent = network.latent
    z = None if latent is None else latent.prior(condition).draw(torch.randn(len(source), latent.size))
    state, tokens = network.start(condition, z), torch.full((len(source), 1), BOS)
    rows = torch.arange(len(source))
    sharpness = 1 + (rows[:, None] % 2)  # half are cooler, to visit the states that beam search does
    replies: list[list[int]] = [[] for _ in rows]
    seen = []
    for _ in range(STEPS):
        state, output, vector, _ = network.decoder(
            network.decoder.word_input(network.embedding(tokens)), state, context
        )
        seen.append(network.readout(output, vector)[0].squeeze(1))
        mass = (network.vocabulary(seen[-1]) * sharpness[rows]).softmax(-1).cumsum(-1)
        tokens = torch.searchsorted(mass, torch.rand(len(rows), 1) * mass[:, -1:])
        going = tokens[:, 0] != EOS
        rows, tokens, state = rows[going], tokens[going], state[going]
        context = Context(*(part[going] for part in context))
        for row, token in zip(rows.tolist(), tokens[:, 0].tolist(), strict=True):
            replies[row] += [token] * (token >= MARKERS)
        if not len(rows):
            break
    return replies, seen
