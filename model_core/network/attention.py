"""Additive attention: Zheng's equations 1, 3 and 4, and Liang's 4 to 6."""

import torch
from torch import Tensor, nn


class Attention(nn.Module):
    """e_i = V . tanh(W1 s + W2 h_i), with W3 v_p added inside for persona-aware attention (PAA)."""

    def __init__(self, state_size: int, value_size: int, size: int, persona_size: int = 0) -> None:
        super().__init__()
        self.query = nn.Linear(state_size, size, bias=False)  # W1
        self.key = nn.Linear(value_size, size, bias=False)  # W2, applied once by the caller
        self.persona = nn.Linear(persona_size, size, bias=False) if persona_size else None  # W3
        self.energy = nn.Linear(size, 1, bias=False)  # V

    def forward(
        self,
        state: Tensor,
        keys: Tensor,
        values: Tensor,
        padding: Tensor | None = None,
        persona: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """The weighted sum [batch, beams, value_size] and its weights [batch, beams, length].

        state [batch, beams, state_size]; keys and values [batch, 1, length, ...], shared by the beams;
        padding [batch, 1, length], which is 0 at a real position and hugely negative elsewhere.
        """
        query = self.query(state)
        if self.persona is not None:
            query = query + self.persona(persona)
        energies = self.energy(torch.tanh(query.unsqueeze(2) + keys)).squeeze(3)
        weights = torch.softmax(energies if padding is None else energies + padding, -1)
        # One product for each beam: its rounding then does not depend on the number of beams.
        return (weights.unsqueeze(2) @ values).squeeze(2), weights
