"""The recurrent encoder.

It handles lengths without packing, so that it exports at any length. It creates no tensor from
nothing, because a trace would fix that tensor's device and type.
"""

import torch
from torch import Tensor, nn

from model_core.architecture import Architecture


class RnnLayer(nn.Module):
    """One layer in one direction: [batch, length, inputs] -> [batch, length, size]."""

    def __init__(self, kind: str, inputs: int, size: int) -> None:
        super().__init__()
        self.kind = kind
        self.rnn = (nn.GRU if kind == "gru" else nn.LSTM)(inputs, size, batch_first=True)
        self.blank = nn.Buffer(torch.zeros(1, 1, size), persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        """In fp32 under autocast, which would run cuDNN's RNNs in fp16, where small gradients round to 0."""
        if torch.is_autocast_enabled(device := inputs.device.type):
            with torch.autocast(device, enabled=False):
                return self.forward(inputs.float())
        blank = self.blank.expand(-1, inputs.shape[0], -1).contiguous()
        outputs: Tensor = self.rnn(inputs, blank if self.kind == "gru" else (blank, blank))[0]
        return outputs


class Encoder(nn.Module):
    def __init__(self, settings: Architecture) -> None:
        super().__init__()
        self.bidirectional = settings.bidirectional or settings.cvae
        self.size = settings.encoder_size * (2 if self.bidirectional else 1)
        inputs = [settings.embedding_size] + [self.size] * (settings.layers - 1)
        self.forwards = nn.ModuleList(RnnLayer(settings.cell, n, settings.encoder_size) for n in inputs)
        self.backwards = nn.ModuleList(
            RnnLayer(settings.cell, n, settings.encoder_size) for n in inputs if self.bidirectional
        )
        self.dropout = nn.Dropout(settings.dropout)

    def input_weights(self) -> list[Tensor]:
        """The matrices that read embeddings."""
        return [
            first.get_parameter("rnn.weight_ih_l0") for first in (*self.forwards[:1], *self.backwards[:1])
        ]

    def forward(self, states: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """Embedded tokens [batch, length, embedding] -> states [batch, length, size], summary [batch, size].

        `real` [batch, length] is false at the padding that ends a row. The summary joins each
        direction's last state.
        """
        counts = real.long().cumsum(1)
        starts = (counts[:, :1].cumsum(0) - 1) * real.shape[1]  # of each row, among all positions
        ends = starts + counts[:, -1:]
        mirror = ends - counts  # reverses the real tokens, which stay ahead of the padding
        for layer, forwards in enumerate(self.forwards):
            inputs = self.dropout(states)
            directions = [forwards(inputs)]
            states = directions[0]
            if self.bidirectional:
                directions.append(self.backwards[layer](_rows(inputs, mirror)))
                states = torch.cat([directions[0], _rows(directions[1], mirror)], -1)
        return states, torch.cat([_rows(direction, ends - 1)[:, 0] for direction in directions], -1)


def _rows(states: Tensor, index: Tensor) -> Tensor:
    """states [batch, length, size] at the flat positions index [batch, n] -> [batch, n, size]."""
    return nn.functional.embedding(index, states.flatten(0, 1))
