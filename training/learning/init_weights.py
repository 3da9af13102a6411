"""The weights that a training starts from."""

import torch

from model_core.checkpoint import ModelSpec
from model_core.network.backbone import Backbone
from model_core.network.network import Network
from model_core.network.trainable import Trainable
from model_core.personas import NOT_GIVEN
from training.corpus.corpus import Pairs
from training.learning.frequencies import frequencies

FIRST_LOG_VARIANCE = -3.0  # z starts with little noise, or the decoder would learn to ignore it


@torch.no_grad()
def init_network(spec: ModelSpec, pairs: Pairs, base: Trainable | None = None) -> Trainable:
    """The weights of `base`, or random ones that already predict each token's frequency."""
    if spec.base:
        if base is None:
            return Backbone(spec)
        base.spec = spec
        return base
    network = Network(spec)
    log_frequencies = torch.from_numpy(frequencies(spec, pairs)).log()
    network.vocabulary.bias.copy_(log_frequencies)
    if network.latent is not None:
        network.latent.bow_network[-1].get_parameter("bias").copy_(log_frequencies)
        network.latent.recognition_network.bias[network.latent.size :] = FIRST_LOG_VARIANCE
    if isinstance(base, Network):
        (_graft if base.spec.plain else _grow)(network, base)
    return network


def _grow(network: Network, base: Network) -> None:
    """A speaker or value keeps its vector. Each new one starts as a copy of "not given"."""
    rows = {}
    places = (each.spec.personas.places.values() for each in (network, base))
    for table, new, known in zip(
        base.persona.tables.parameters() if base.persona else (), *places, strict=False
    ):
        rows[table] = [NOT_GIVEN, *(known.own_id(label) or NOT_GIVEN for label in new.labels)]
    for name, old in base.named_parameters():
        network.get_parameter(name).copy_(old[rows[old]] if old in rows else old)


def _graft(network: Network, base: Network) -> None:
    """A persona and a latent start with no say, so the network predicts exactly what `base` did."""
    latent_size = 0 if network.latent is None else network.latent.size
    for name, old in base.named_parameters():
        first = latent_size if name == "bridge.weight" else 0  # z comes before the post, a persona after it
        network.get_parameter(name).zero_()[..., first : first + old.shape[-1]] = old
    if network.decoder.attention.persona is not None:
        network.decoder.attention.persona.weight.zero_()
    if network.readout.gate is not None:
        network.readout.gate.weight.zero_()  # the gate is a half, which the next matrix makes up for
        tied = network.spec.architecture.tie_embeddings
        (network.readout.projection if tied else network.vocabulary).get_parameter("weight").mul_(2)
