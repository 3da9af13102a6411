"""The step interface's four graphs, written once for eager torch, TorchScript and ONNX."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from model_core.network.decoder import Context
from model_core.network.network import Network
from model_core.runtime.signatures import IGNORED


class WholeVocabulary(nn.Module):
    """Scores every token."""

    def __init__(self, vocabulary: nn.Module) -> None:
        super().__init__()
        self.vocabulary = vocabulary

    def forward(
        self, features: Tensor, k: int, target_ids: Tensor, _fed: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """features [..., size] -> the k best tokens, their log-probabilities, and those of the target_ids."""
        log_probs = self.vocabulary(features).float().log_softmax(-1)
        values, best = log_probs.topk(k)
        return best, values, log_probs.gather(-1, target_ids)


class Graphs(nn.Module):
    """model_core.runtime.signatures names the arguments and results."""

    def __init__(self, network: Network, head: nn.Module | None = None) -> None:
        super().__init__()
        self.network = network
        self.head = head or WholeVocabulary(network.vocabulary)
        self.eval()

    def encode(self, source: Tensor, persona: Tensor, noise: Tensor) -> tuple[Tensor, ...]:
        network = self.network
        context, condition = network.encode(source, persona)
        z = None if network.latent is None else network.latent.prior(condition).draw(noise)
        return *context, network.start(condition, z).squeeze(1)

    def step(
        self, tokens: Tensor, parents: Tensor, top_k: Tensor, target_ids: Tensor, *state: Tensor
    ) -> tuple[Tensor, ...]:
        *context, hidden = state
        hidden, features, parts = self.advance(tokens, F.embedding(parents, hidden), *context)
        explanation = torch.cat(parts, -1) if parts else features[..., :0]
        return (
            hidden.flatten(0, 1),
            *self.head(features, top_k.shape[0], target_ids, tokens),
            explanation.float(),
        )

    def advance(
        self, tokens: Tensor, hidden: Tensor, *context: Tensor
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Each beam's next hidden row, the features that score its next token, and what explains that."""
        network = self.network
        stepped = network.decoder(
            network.decoder.word_input(network.embedding(tokens)), hidden, Context(*context)
        )
        features, gate = network.readout(stepped.output, stepped.persona)
        return stepped.state, features, [part for part in (stepped.weights, gate) if part is not None]

    def select(self, rows: Tensor, places: Tensor, beyond: Tensor, *context: Tensor) -> tuple[Tensor, ...]:
        memory, keys, padding, vectors = context
        padding = F.embedding(places, padding.reshape(-1, 1)).squeeze(3).masked_fill(beyond, IGNORED)
        return *(F.embedding(places, part.flatten(0, 2)) for part in (memory, keys)), padding, vectors[rows]

    def join(self, *states: Tensor) -> tuple[Tensor, ...]:
        half = len(states) // 2
        return tuple(torch.cat(pair) for pair in zip(states[:half], states[half:], strict=True))


@torch.no_grad()
def example_inputs(
    graphs: Graphs, requests: int = 2, beams: int = 3, length: int = 5, k: int = 4, targets: int = 6
) -> dict[str, tuple[Tensor, ...]]:
    """Inputs to trace each graph with."""
    spec = graphs.network.spec

    def ones(*shape: int) -> Tensor:
        return torch.ones(shape, dtype=torch.long)

    encode = (
        ones(requests, length),
        ones(requests, len(spec.personas.sizes)),
        torch.zeros(requests, spec.architecture.latent_size),
    )
    state = graphs.encode(*encode)
    return {
        "encode": encode,
        "step": (
            ones(requests, beams),
            ones(requests, beams),
            ones(k),
            ones(requests, beams, targets),
            *state,
        ),
        "select": (ones(3), ones(3, 1, 7), ones(7).bool(), *state[:-1]),
        "join": (*state, *(part.clone() for part in state)),
    }
