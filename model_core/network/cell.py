"""One step of a GRU or LSTM layer (Liang's equations 1 to 3), with torch's gate order."""

import torch
from torch import Tensor, nn

GATES = {"gru": 3, "lstm": 4}


class Cell(nn.Module):
    """The caller multiplies the inputs by their weights, so that it can do so for all steps at once.

    A state is [..., state_size]: the output h, followed in an LSTM by the memory c.
    """

    def __init__(self, kind: str, size: int) -> None:
        super().__init__()
        self.kind, self.size = kind, size
        self.state_size = size if kind == "gru" else 2 * size
        self.recurrent = nn.Linear(size, GATES[kind] * size)

    def forward(self, projected: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """projected [..., gates * size] and the previous state -> the output and the next state."""
        size = self.size
        if self.kind == "gru":
            gates_x, new_x = projected.split([2 * size, size], -1)
            gates_h, new_h = self.recurrent(state).split([2 * size, size], -1)
            reset, update = torch.sigmoid(gates_x + gates_h).split([size, size], -1)
            new = torch.tanh(new_x + reset * new_h)
            output = new + update * (state - new)
            return output, output
        output, memory = state.split([size, size], -1)
        write, keep, new, read = (projected + self.recurrent(output)).split([size] * 4, -1)
        memory = torch.sigmoid(keep) * memory + torch.sigmoid(write) * torch.tanh(new)
        output = torch.sigmoid(read) * torch.tanh(memory)
        return output, torch.cat([output, memory], -1)

    def start(self, seed: Tensor) -> Tensor:
        """The first state for seed [..., size]. Its output lies in [-1, 1], like every later one."""
        return torch.tanh(seed) if self.kind == "gru" else torch.cat([torch.tanh(seed), seed], -1)

    def output(self, state: Tensor) -> Tensor:
        return state if self.kind == "gru" else state.split([self.size] * 2, -1)[0]
