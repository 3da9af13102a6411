"""A network with its optimiser: one training step, and the tensors that a checkpoint holds."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from model_core.network.network import Network
from model_core.tokenizer import PAD
from training.batches import Batches, Indices
from training.frequencies import TokenSampler, frequencies
from training.objective import pair_weights, total_loss, withhold
from training.optimiser import Optimiser
from training.schedule import kl_weight, learning_rate
from training.team import Team


class Learner:
    def __init__(self, network: Network, batches: Batches, team: Team) -> None:
        self.network, self.batches, self.team = network.to(team.device).train(), batches, team
        self._shared = team.share(self.network)
        self._weights = dict(self.network.named_parameters())
        count, blueprint = batches.settings.scored_tokens, network.blueprint
        sampled = 0 < count < len(blueprint.tokenizer)
        self._sampler = TokenSampler(frequencies(blueprint, batches.pairs), count) if sampled else None
        self._optimiser = Optimiser(self._weights, batches.settings, batches.tokens, team)

    def step(self, indices: Indices, number: int, done: float) -> tuple[float, int]:
        """Train on this process's share of a batch. Returns the whole batch's summed NLL and its tokens.

        All chance is seeded by the step's number, so a checkpoint needs no generator's state. The NLL is
        not finite when the step failed.
        """
        team, settings, architecture = self.team, self.batches.settings, self.batches.architecture
        random = np.random.default_rng([settings.seed, number, 0, 2])
        if random.random() < settings.history_dropout:
            architecture = replace(architecture, history=0)
        source, persona, target = self.batches.pairs.arrays(indices, architecture)
        source, persona = withhold(
            source, persona, settings.persona_dropout, architecture.prior_share, random
        )
        torch.manual_seed(int(random.integers(2**62)) + team.rank)
        # A process left without a row repeats the first at no weight: the others wait for its gradient.
        idle = team.rank >= len(indices)
        rows = slice(1) if idle else slice(team.rank, None, team.size)
        inputs = [torch.from_numpy(array[rows]).to(team.device) for array in (source, persona, target)]
        scored = self._sampler.draw(target, random, team.device) if self._sampler else None
        with team.autocast():
            losses = self._shared(*inputs, scored)
        # A constant divisor keeps a token's weight the same, whichever batch it falls in.
        scale = 0.0 if idle else team.size / self.batches.tokens
        weights = pair_weights(inputs[2], self.batches.mean_length, settings)
        (total_loss(losses, weights, kl_weight(done, settings), settings) * scale).backward()
        norm = torch.nn.utils.clip_grad_norm_(self._weights.values(), settings.clip_norm, foreach=True)
        self._optimiser.step(number, learning_rate(number, done, settings))
        nll = team.sum(losses.nll.detach().sum() * (not idle))
        return float(torch.where(norm.isfinite(), nll, norm)), int((target != PAD).sum())

    def tensors(self) -> dict[str, Tensor]:
        tensors = {f"weight/{name}": weight.detach().cpu() for name, weight in self._weights.items()}
        for name in self._weights:
            tensors |= {f"{key}/{name}": value.cpu() for key, value in self._optimiser.state(name).items()}
        return tensors

    @torch.no_grad()
    def restore(self, tensors: dict[str, Tensor]) -> None:
        moments: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for label, tensor in tensors.items():
            key, name = label.split("/")
            if key == "weight":
                self._weights[name].copy_(tensor)
            else:
                moments[name][key] = tensor.to(self.team.device, copy=True)
        for name, state in moments.items():
            self._optimiser.restore(name, state)
