"""AdamW, optionally in the eigenbasis of each matrix's inputs: one-sided SOAP (Vyas et al., 2024).

A layer's inputs are strongly correlated, so plain AdamW learns along a few directions and crawls along the
rest. In this basis it sets a rate for each direction.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from model_core.network.trainable import Role
from training.learning.distributed import Distributed
from training.settings.training import TrainingSettings

WIDEST = 1024  # inputs past which turning a matrix costs more than it gains
OBSERVE_EVERY = 2
REFRESH_EVERY = 20
MEMORY = 0.96
EPSILON = 1e-8


class SoapState(NamedTuple):
    weight: Tensor  # [outputs, inputs]
    change: Tensor  # what AdamW is given in its place; zero between steps
    covariance: Tensor  # [inputs, inputs], of the gradient's rows
    basis: Tensor  # its eigenvectors


class Optimiser:
    def __init__(
        self,
        weights: Mapping[str, Tensor],
        roles: Mapping[Tensor, Role],
        settings: TrainingSettings,
        batch_tokens: float,
        dist: Distributed,
    ) -> None:
        self._dist, self._decay = dist, settings.weight_decay
        self._soap = {
            name: SoapState(weight, torch.zeros_like(weight), _identity(weight) * 0, _identity(weight))
            for name, weight in weights.items()
            if settings.optimiser == "soap" and _is_worth_turning(weight, roles[weight])
        }
        self._stepped = {**weights, **{name: soap.change for name, soap in self._soap.items()}}
        shares = {"full": 1.0, "state": settings.state_rate, "start": settings.start_rate}
        self._shares = {name: shares[roles[weight].rate] for name, weight in weights.items()}
        # An absent token's tiny gradient always points down, and AdamW would follow it at the full rate.
        damping = settings.rare_damping / batch_tokens
        groups: dict[tuple[float, float, float], list[Tensor]] = defaultdict(list)
        for name, weight in self._stepped.items():
            epsilon = EPSILON + damping * (roles[weights[name]].table == "tokens")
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
        for soap in self._soap.values():
            gradient, soap.weight.grad = soap.weight.grad, None
            assert gradient is not None
            if number % OBSERVE_EVERY == 0:
                soap.covariance.addmm_(gradient.T, gradient, beta=MEMORY)
            if number % REFRESH_EVERY == 0:
                self._refresh(soap)
            soap.change.grad = gradient @ soap.basis
        for group in self._adam.param_groups:
            group["lr"] = rate * group["share"]
        self._adam.step()
        self._adam.zero_grad()
        for name, (weight, change, _, basis) in self._soap.items():
            weight.addmm_(change, basis.T, beta=1 - rate * self._shares[name] * self._decay)
            change.zero_()

    def _refresh(self, soap: SoapState) -> None:
        """Both moments move to the new basis."""
        basis = torch.linalg.eigh(soap.covariance.double().nan_to_num(0, 0, 0))[1].float().contiguous()
        self._dist.broadcast(basis)  # close eigenvalues would magnify any difference between machines
        if state := self._adam.state[soap.change]:
            turn = soap.basis.T @ basis
            state["exp_avg"], state["exp_avg_sq"] = state["exp_avg"] @ turn, state["exp_avg_sq"] @ turn**2
        soap.basis.copy_(basis)

    def state(self, name: str) -> dict[str, Tensor]:
        """What a checkpoint must hold for one weight."""
        state: dict[str, Tensor] = dict(self._adam.state[self._stepped[name]])
        if soap := self._soap.get(name):
            state |= {"covariance": soap.covariance, "basis": soap.basis}
        return state

    def restore(self, name: str, state: dict[str, Tensor]) -> None:
        if soap := self._soap.get(name):
            soap.covariance.copy_(state.pop("covariance"))
            soap.basis.copy_(state.pop("basis"))
        self._adam.state[self._stepped[name]] = state


def _is_worth_turning(weight: Tensor, role: Role) -> bool:
    """Not a table: a rare token's row would leap, and a sampled softmax be slow to notice."""
    return weight.dim() == 2 and weight.shape[1] <= WIDEST and role.table is None


def _identity(weight: Tensor) -> Tensor:
    return torch.eye(weight.shape[1], device=weight.device)
