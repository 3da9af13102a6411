"""A narrower PAB output layer with the same results.

A fused persona vector is a mix of the few attribute vectors, so it lies in their span. In a basis of
that span it takes, say, 20 columns of the vocabulary matrix instead of 90.
"""

import torch
from torch import Tensor, nn

from model_core.network.network import Network


class InBasis(nn.Module):
    """[g s; (1 - g) v] -> [g s; the coordinates of (1 - g) v]."""

    def __init__(self, state_size: int, basis: Tensor) -> None:
        super().__init__()
        self.sizes, self.basis = [state_size, len(basis)], nn.Buffer(basis)

    def forward(self, features: Tensor) -> Tensor:
        state, persona = features.split(self.sizes, -1)
        return torch.cat([state, persona @ self.basis], -1)


def narrow_output(network: Network) -> None:
    settings, persona = network.spec.architecture, network.persona
    if settings.tie_embeddings or network.readout.gate is None or persona is None:
        return
    if persona.method not in ("attention", "average", "speaker"):
        return
    vectors = torch.cat(list(persona.tables.parameters()))
    if len(vectors) < persona.size:
        basis = torch.linalg.qr(vectors.T).Q
        basis /= (vectors @ basis).abs().max()  # coordinates then lie in [-1, 1], like the state
        from_state, from_persona = network.vocabulary.weight.split([settings.decoder_size, persona.size], 1)
        network.vocabulary.weight = nn.Parameter(
            torch.cat([from_state, from_persona @ basis.pinverse().T], 1)
        )
        network.readout.set_submodule("projection", InBasis(settings.decoder_size, basis))
