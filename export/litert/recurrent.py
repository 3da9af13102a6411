"""A recurrent model's int8 step for LiteRT. model_core.runtime.litert_backend runs these graphs."""

import copy
from pathlib import Path

import torch
from torch import Tensor, nn

from export.int8 import Int8Linear
from export.litert.calls import chances_and_peaks, int8_linear
from export.litert.lowering import lower
from export.screening import ScreenedVocabulary
from model_core.bundle import litert_file
from model_core.runtime.litert_backend import STEP_GRAPHS
from model_core.torch_runtime.graphs import Graphs, example_inputs


class Linear(nn.Module):
    """The same weights. LiteRT scales each row of inputs by itself."""

    def __init__(self, layer: Int8Linear) -> None:
        super().__init__()
        self.weights = layer.integers.T, layer.scales, layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = int8_linear(inputs, *self.weights)
        return outputs


class Step(nn.Module):
    """The new hidden rows, the features, any screen's results, and the parts of any explanation."""

    def __init__(self, graphs: Graphs) -> None:
        super().__init__()
        self.graphs = graphs

    def forward(
        self, tokens: Tensor, top_k: Tensor, target_ids: Tensor, *state: Tensor
    ) -> tuple[Tensor, ...]:
        hidden, features, explanation = self.graphs.advance(tokens, *state)
        if not isinstance(head := self.graphs.head, ScreenedVocabulary):
            return hidden, features, *explanation
        return hidden, features, *head.screen(features, len(top_k), target_ids, tokens), *explanation


class Vocabulary(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return chances_and_peaks(self.layer(features))


@torch.no_grad()
def write_litert(quantised: Graphs, folder: Path) -> None:
    examples = _inputs(quantised), _inputs(quantised, 7, 11, 13, 8, 9)
    graphs = copy.deepcopy(quantised, {id(quantised.network.spec): quantised.network.spec})
    for name, module in list(graphs.named_modules()):
        if isinstance(module, Int8Linear):
            graphs.set_submodule(name, Linear(module))
    (folder / litert_file("step")).write_bytes(lower(step := Step(graphs), [examples] * STEP_GRAPHS))
    one, two = ([step(*example)[1].flatten(0, 1)] for example in examples)
    (folder / litert_file("vocabulary")).write_bytes(
        lower(Vocabulary(graphs.network.vocabulary), [(one, two)])
    )


def _inputs(graphs: Graphs, *sizes: int) -> list[Tensor]:
    tokens, parents, top_k, target_ids, *context, hidden = example_inputs(graphs, *sizes)["step"]
    return [tokens, top_k, target_ids, hidden[parents], *context]
