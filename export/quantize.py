"""The network as the CPU serves it: int8 products and a screened vocabulary."""

import copy

import torch
from torch import nn

from export.calibration import calibrate
from export.int8 import Int8Embedding, Int8Linear
from export.rnn_layer import CellLayer
from export.screen_fitting import choose_shortlist, find_leads, fit_screen
from export.screening import ScreenedVocabulary
from export.subspace import narrow_output
from model_core.network.encoder import RnnLayer
from model_core.network.network import Network
from model_core.torch_runtime.graphs import Graphs, WholeVocabulary

SHORTLIST = 2048
"""Output units scored at each step, an eighth of them for groups of rare tokens."""
NARROW = 16
"""A narrower layer stays in fp32: rounding its inputs would cost more than it saves."""


def default_shortlist(network: Network) -> int:
    return SHORTLIST if network.vocabulary.out_features > 3 * SHORTLIST else 0


@torch.no_grad()
def quantize(original: Network, shortlist: int) -> Graphs:
    """`shortlist` 0 scores the whole vocabulary at every step."""
    network = copy.deepcopy(original, {id(original.spec): original.spec})
    for number, (name, module) in enumerate(list(network.named_modules())):
        if isinstance(module, RnnLayer):
            network.set_submodule(name, CellLayer(module, number))
    narrow_output(network)
    inputs, features = calibrate(network, 320 if shortlist else 96)
    vocabulary, groups = network.vocabulary, shortlist // 8
    listed = choose_shortlist(network, features, shortlist - groups) if shortlist else None
    for name, module in list(network.named_modules()):
        per_token = name.startswith(("encoder", "decoder", "readout", "vocabulary"))
        if isinstance(module, nn.Linear) and per_token and min(module.weight.shape) >= NARROW:
            network.set_submodule(name, Int8Linear(module.weight, module.bias, inputs[module]))
    network.set_submodule("embedding", Int8Embedding(network.embedding.weight))
    head: nn.Module = WholeVocabulary(network.vocabulary)
    if listed is not None:
        screen = fit_screen(vocabulary, features, listed, groups)
        layer = Int8Linear(screen.weight, screen.bias, inputs[vocabulary])
        head = ScreenedVocabulary(screen, layer, head, find_leads(original, listed))
    return Graphs(network, head)
