"""A network with its optimiser: one training step, and the tensors that a checkpoint holds."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from model_core.network.trainable import Trainable, pair_sums
from model_core.pairs import Batch
from model_core.runtime.runtime import pad
from training.learning.batches import Batches, Indices
from training.learning.distributed import Distributed
from training.learning.frequencies import TokenSampler, frequencies
from training.learning.objective import pair_weights, total_loss, withhold
from training.learning.optimiser import Optimiser
from training.learning.schedule import kl_weight, learning_rate
from training.privacy.memorisation import Ceilings


class Learner:
    def __init__(
        self, network: Trainable, batches: Batches, dist: Distributed, memorise: bool = False
    ) -> None:
        self.network, self.batches, self.dist = network.to(dist.device).train(), batches, dist
        if dist.bf16:
            network.freeze_in(torch.bfloat16)
        self._shared = dist.wrap_ddp(self.network)
        self._weights = network.trained_weights()
        count, spec = batches.settings.scored_tokens, network.spec
        sampled = 0 < count < len(spec.tokenizer)
        self._sampler = TokenSampler(frequencies(spec, batches.pairs), count) if sampled else None
        self._ceilings = None if memorise else Ceilings(spec, batches.pairs)
        self._optimiser = Optimiser(self._weights, network.roles(), batches.settings, batches.tokens, dist)

    def step(self, indices: Indices, number: int, done: float, epoch: int = 0) -> tuple[float, int]:
        """Train on this process's share of a batch. Returns the whole batch's summed NLL and its tokens.

        All chance is seeded by the step's number, so a checkpoint needs no generator's state. The NLL is
        not finite when the step failed.
        """
        dist, settings, spec = self.dist, self.batches.settings, self.network.spec
        pairs, prior_share = self.batches.pairs, spec.architecture.prior_share
        random = np.random.default_rng([settings.seed, number, 0, 2])
        if random.random() < settings.history_dropout:
            spec = replace(spec, architecture=replace(spec.architecture, history=0))
        dropout = np.full(pairs.persona.shape[1], settings.persona_dropout)
        if spec.base:
            dropout[-1] = 0  # without its profile, a reply that states a fact would teach it to invent one
        withheld = withhold(pairs.persona[indices], dropout, prior_share, random)
        batch = pairs.batch(indices, spec, *withheld)
        torch.manual_seed(int(random.integers(2**62)) + dist.rank)
        # A process left without a row repeats the first at no weight: the others wait for its gradient.
        idle = dist.rank >= len(indices)
        rows = slice(1) if idle else slice(dist.rank, None, dist.size)
        own = Batch(*(part[rows] for part in batch))
        inputs: list[Any] = [tensor.to(dist.device) for tensor in self.network.collate(own)]
        if self._sampler:
            inputs.append(self._sampler.draw(pad(batch.targets), random, dist.device))
        with dist.autocast():
            losses = self._shared(*inputs)
        # A constant divisor keeps a token's weight the same, whichever batch it falls in.
        scale = 0.0 if idle else dist.size / self.batches.tokens
        lengths = torch.tensor(list(map(len, own.targets)), device=dist.device)
        nll = losses.nll.detach()
        if self._ceilings and epoch:
            losses = losses._replace(
                nll=pair_sums(self._ceilings.learned_nll(own, losses.token_nll), lengths)
            )
        weights = pair_weights(lengths.float(), self.batches.mean_length, settings)
        (total_loss(losses, weights, kl_weight(done, settings), settings) * scale).backward()
        norm = torch.nn.utils.clip_grad_norm_(self._weights.values(), settings.clip_norm, foreach=True)
        self._optimiser.step(number, learning_rate(number, done, settings))
        nll = dist.sum(nll.sum() * (not idle))
        return float(torch.where(norm.isfinite(), nll, norm)), sum(map(len, batch.targets))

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
                moments[name][key] = tensor.to(self.dist.device, copy=True)
        for name, state in moments.items():
            self._optimiser.restore(name, state)
