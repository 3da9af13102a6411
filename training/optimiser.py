"""AdamW, optionally in the eigenbasis of each matrix's inputs: one-sided SOAP (Vyas et al., 2024).

A layer's inputs are strongly correlated, so plain AdamW learns along a few directions and crawls along the
rest. In this basis it sets a rate for each direction.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from training.settings import TrainingSettings
from training.team import Team

WIDEST = 1024  # inputs past which turning a matrix costs more than it gains
OBSERVE_EVERY = 2
REFRESH_EVERY = 20
MEMORY = 0.96
EPSILON = 1e-8
TOKEN_TABLE = re.compile(r"embedding|vocabulary|latent\.bow_network\.2")
TABLE = re.compile(rf"{TOKEN_TABLE.pattern}|persona\.tables")
FULL_RATE = re.compile(r"embedding|persona\.tables|decoder\.word_input|encoder\.\w+\.0\.rnn\.weight_ih")


class Turned(NamedTuple):
    weight: Tensor  # [outputs, inputs]
    change: Tensor  # what AdamW is given in its place; zero between steps
    covariance: Tensor  # [inputs, inputs], of the gradient's rows
    basis: Tensor  # its eigenvectors


class Optimiser:
    def __init__(
        self, weights: Mapping[str, Tensor], settings: TrainingSettings, batch_tokens: float, team: Team
    ) -> None:
        self._team, self._decay = team, settings.weight_decay
        self._turned = {
            name: Turned(weight, torch.zeros_like(weight), _identity(weight) * 0, _identity(weight))
            for name, weight in weights.items()
            if settings.optimiser == "soap" and _is_worth_turning(name, weight)
        }
        self._stepped = {**weights, **{name: turned.change for name, turned in self._turned.items()}}
        self._shares = {name: _rate_share(name, weight, settings) for name, weight in weights.items()}
        # An absent token's tiny gradient always points down, and AdamW would follow it at the full rate.
        damping = settings.rare_damping / batch_tokens
        groups: dict[tuple[float, float, float], list[Tensor]] = defaultdict(list)
        for name, weight in self._stepped.items():
            epsilon = EPSILON + damping * bool(TOKEN_TABLE.match(name))
            groups[self._shares[name], self._decay * (weight.dim() > 1), epsilon].append(weight)
        self._adam = torch.optim.AdamW(
            [
                {"params": own, "share": share, "weight_decay": decay, "eps": epsilon}
                for (share, decay, epsilon), own in groups.items()
            ],
            betas=(0.9, 0.98),
            fused=True,
        )

    @torch.no_grad()
    def step(self, number: int, rate: float) -> None:
        """Apply the gradients, and clear them."""
        for turned in self._turned.values():
            gradient, turned.weight.grad = turned.weight.grad, None
            assert gradient is not None
            if number % OBSERVE_EVERY == 0:
                turned.covariance.addmm_(gradient.T, gradient, beta=MEMORY)
            if number % REFRESH_EVERY == 0:
                self._refresh(turned)
            turned.change.grad = gradient @ turned.basis
        for group in self._adam.param_groups:
            group["lr"] = rate * group["share"]
        self._adam.step()
        self._adam.zero_grad()
        for name, (weight, change, _, basis) in self._turned.items():
            weight.addmm_(change, basis.T, beta=1 - rate * self._shares[name] * self._decay)
            change.zero_()

    def _refresh(self, turned: Turned) -> None:
        """Both moments move to the new basis."""
        basis = torch.linalg.eigh(turned.covariance.double().nan_to_num(0, 0, 0))[1].float().contiguous()
        self._team.follow_leader(basis)  # close eigenvalues would magnify any difference between machines
        if state := self._adam.state[turned.change]:
            turn = turned.basis.T @ basis
            state["exp_avg"], state["exp_avg_sq"] = state["exp_avg"] @ turn, state["exp_avg_sq"] @ turn**2
        turned.basis.copy_(basis)

    def state(self, name: str) -> dict[str, Tensor]:
        """What a checkpoint must hold for one weight."""
        state: dict[str, Tensor] = dict(self._adam.state[self._stepped[name]])
        if turned := self._turned.get(name):
            state |= {"covariance": turned.covariance, "basis": turned.basis}
        return state

    def restore(self, name: str, state: dict[str, Tensor]) -> None:
        if turned := self._turned.get(name):
            turned.covariance.copy_(state.pop("covariance"))
            turned.basis.copy_(state.pop("basis"))
        self._adam.state[self._stepped[name]] = state


def _rate_share(name: str, weight: Tensor, settings: TrainingSettings) -> float:
    """States are wider and larger than embeddings: at the same rate, noise would saturate their gates."""
    if weight.dim() == 1 or FULL_RATE.match(name):
        return 1.0
    return settings.start_rate if name.startswith(("latent", "bridge")) else settings.state_rate


def _is_worth_turning(name: str, weight: Tensor) -> bool:
    """Not a table: a rare token's row would leap, and a sampled softmax be slow to notice."""
    return weight.dim() == 2 and weight.shape[1] <= WIDEST and not TABLE.match(name)


def _identity(weight: Tensor) -> Tensor:
    return torch.eye(weight.shape[1], device=weight.device)
