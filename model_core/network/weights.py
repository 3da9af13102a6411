"""A network's weights on disk, as safetensors."""

from pathlib import Path

import safetensors.torch
import torch

from model_core.checkpoint import WEIGHTS, ModelSpec
from model_core.errors import PersonaError
from model_core.network.backbone import Backbone
from model_core.network.network import Network
from model_core.network.trainable import Trainable
from model_core.storage import write_file


def save_weights(network: Trainable, folder: Path, dtype: torch.dtype = torch.float32) -> None:
    weights = {name: weight.detach().to("cpu", dtype) for name, weight in network.trained_weights().items()}
    write_file(folder / WEIGHTS, safetensors.torch.save(weights))


def build_network(spec: ModelSpec) -> Trainable:
    return Backbone(spec) if spec.base else Network(spec)


@torch.no_grad()
def load_network(folder: Path) -> Trainable:
    """The network of a run or a bundle, on the CPU, ready to evaluate."""
    spec = ModelSpec.load(folder)
    if not (folder / WEIGHTS).is_file():
        raise PersonaError(f"{folder} has no {WEIGHTS} yet. Let `persona train` finish, or resume it.")
    network = build_network(spec)
    try:
        stored = safetensors.torch.load_file(folder / WEIGHTS)
        if stored.keys() != network.trained_weights().keys():
            raise RuntimeError("it holds another network's weights")
        network.load_state_dict(stored, strict=False)
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise PersonaError(f"{folder / WEIGHTS} is damaged ({error}). Restore it from a copy.") from error
    return network.eval()
