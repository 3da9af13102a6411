"""A base model's weights under our network's names, in NumPy, and an adapter merged into them."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import ml_dtypes  # noqa: F401 - the import gives NumPy bfloat16
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from model_core.backbone.base import BaseModel
from model_core.errors import PersonaError

Array = NDArray[np.float32]

BLOCK = {  # several matrices that read the same input are one here
    "attention_norm": ["input_layernorm"],
    "qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "out": ["self_attn.o_proj"],
    "mlp_norm": ["post_attention_layernorm"],
    "gate_up": ["mlp.gate_proj", "mlp.up_proj"],
    "down": ["mlp.down_proj"],
}


def base_weights(base: BaseModel, vocabulary: int) -> Iterator[tuple[str, Array]]:
    """Each module's name and weight, one at a time. Rows past the tokenizer's vocabulary are left out."""
    parts = {"embedding": ["model.embed_tokens"], "norm": ["model.norm"]}
    parts["head"] = parts["embedding"] if base.shape.tied else ["lm_head"]
    for layer in range(base.shape.layers):
        for ours, theirs in BLOCK.items():
            parts[f"blocks.{layer}.{ours}"] = [f"model.layers.{layer}.{name}" for name in theirs]
    paths = [base.path(file) for file in base.weight_files]
    try:
        with ExitStack() as opened:
            files = [opened.enter_context(safe_open(path, "np")) for path in paths]
            owners = {key: file for file in files for key in file.keys()}  # noqa: SIM118 - it is no dict
            for module, names in parts.items():
                stored = [owners[f"{name}.weight"].get_tensor(f"{name}.weight") for name in names]
                weight = np.concatenate(stored, dtype=np.float32)
                yield module, weight[:vocabulary] if module in ("embedding", "head") else weight
    except (SafetensorError, KeyError) as error:
        raise PersonaError(f"The weights of {base.name} are damaged or incomplete ({error}).") from error


def merged_weights(
    base: BaseModel, vocabulary: int, trained: Mapping[str, Array]
) -> Iterator[tuple[str, Array]]:
    """`trained` holds a run's weights: each module's LoRA matrices or, without LoRA, its whole weight."""
    for module, weight in base_weights(base, vocabulary):
        own = "embedding" if module == "head" and base.shape.tied else module
        if f"{own}.lora_a" in trained:
            yield module, weight + trained[f"{own}.lora_b"] @ trained[f"{own}.lora_a"]
        else:
            yield module, trained.get(f"{own}.weight", weight)


def read_trained(path: Path) -> dict[str, Array]:
    return {name: weight.astype(np.float32) for name, weight in load_file(path).items()}
