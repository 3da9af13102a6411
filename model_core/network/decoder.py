"""One decoder step: Zheng's equation 2, and Liang's 7 to 13."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from model_core.architecture import Architecture
from model_core.network.attention import Attention
from model_core.network.cell import GATES, Cell


class Context(NamedTuple):
    """What the decoder reads at every step. The second axis, of size 1, broadcasts over the beams."""

    memory: Tensor  # [batch, 1, length, encoder size]
    keys: Tensor  # [batch, 1, length, attention size]
    padding: Tensor  # [batch, 1, length]
    persona: Tensor  # [batch, 1, vectors, persona size]; a single zero without a persona


class Stepped(NamedTuple):
    state: Tensor  # [batch, beams, state size]
    output: Tensor  # [batch, beams, decoder size], the top layer's s_t
    persona: Tensor  # [batch, beams or 1, persona size], this step's v_p
    weights: Tensor | None  # [batch, beams, attributes], under attention fusion


class Decoder(nn.Module):
    def __init__(
        self, settings: Architecture, memory_size: int, persona_size: int, entry: str | None, fuses: bool
    ) -> None:
        super().__init__()
        size, gates = settings.decoder_size, GATES[settings.cell] * settings.decoder_size
        self.entry = entry
        self.fusion = Attention(size, persona_size, persona_size) if fuses else None
        self.attention = Attention(
            size, memory_size, settings.attention_size, persona_size * (entry == "paa")
        )
        self.word_input = nn.Linear(settings.embedding_size, gates)
        self.context_input = nn.Linear(memory_size + persona_size * (entry == "input"), gates, bias=False)
        self.upper_inputs = nn.ModuleList(nn.Linear(size, gates) for _ in range(settings.layers - 1))
        self.cells = nn.ModuleList(Cell(settings.cell, size) for _ in range(settings.layers))
        self.dropout = nn.Dropout(settings.dropout)

    def _cells(self) -> list[Cell]:
        return [cell for cell in self.cells if isinstance(cell, Cell)]

    def start(self, seeds: Tensor) -> Tensor:
        """seeds [batch, layers * size] -> the first state [batch, 1, state size]."""
        cells = self._cells()
        parts = seeds.split([cell.size for cell in cells], -1)
        return torch.cat([cell.start(part) for cell, part in zip(cells, parts, strict=True)], -1).unsqueeze(1)

    def forward(self, word: Tensor, state: Tensor, context: Context) -> Stepped:
        """`word` [batch, beams, gates] is `word_input` of the previous token's embedding."""
        cells = self._cells()
        states = list(state.split([cell.state_size for cell in cells], -1)) if len(cells) > 1 else [state]
        previous = cells[-1].output(states[-1])
        if self.fusion is None:
            persona, weights = context.persona.squeeze(2), None
        else:
            persona, weights = self.fusion(previous, self.fusion.key(context.persona), context.persona)
        read, _ = self.attention(previous, context.keys, context.memory, context.padding, persona)
        if self.entry == "input":
            read = torch.cat([read, persona.expand(-1, read.shape[1], -1)], -1)
        output, states[0] = cells[0](word + self.context_input(read), states[0])
        for layer, upper_input in enumerate(self.upper_inputs, 1):
            output, states[layer] = cells[layer](upper_input(self.dropout(output)), states[layer])
        return Stepped(torch.cat(states, -1) if len(cells) > 1 else states[0], output, persona, weights)
