"""From persona ids to vectors: Zheng's section 3.2, and Liang's speaker vectors and equation 10."""

import torch
from torch import Tensor, nn

from model_core.architecture import Architecture
from model_core.errors import PersonaError
from model_core.personas import Personas


class PersonaEncoder(nn.Module):
    """ids [batch, places] -> [batch, vectors, size].

    Attention fusion gets a vector for each attribute, which the decoder weighs at every step. Every
    other setting gives one vector, the finished v_p.
    """

    def __init__(self, settings: Architecture, personas: Personas) -> None:
        super().__init__()
        sizes = personas.sizes
        self.method = settings.fusion if personas.kind == "profile" else personas.kind
        self.size = width = settings.persona_size
        if self.method == "concatenation":
            width = settings.persona_size // len(sizes)
            self.size = width * len(sizes)
        if width == 0:
            raise PersonaError(f"network.persona_size must be at least {len(sizes)}, one for each attribute.")
        tables = sizes if personas.kind == "profile" else sizes[:1]
        self.tables = nn.ModuleList(nn.Embedding(rows, width) for rows in tables)
        for table in self.tables.parameters():
            nn.init.normal_(table, std=0.3)
        if self.method == "speaker-addressee":
            self.interaction = nn.Linear(2 * width, width, bias=False)  # W_i and W_j, side by side

    def forward(self, ids: Tensor) -> Tensor:
        if self.method == "speaker-addressee":
            return torch.tanh(self.interaction(self.tables[0](ids).flatten(1))).unsqueeze(1)
        vectors = torch.stack([table(ids[:, place]) for place, table in enumerate(self.tables)], 1)
        if self.method == "average":
            return vectors.mean(1, keepdim=True)
        if self.method == "concatenation":
            return vectors.flatten(1).unsqueeze(1)
        return vectors
