"""The sizes of a Llama-family network, and its rotary position tables."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from model_core.errors import PersonaError

FAMILY = ("llama", "mistral")
LLAMA3_SCALING = ("factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings")


@dataclass(frozen=True)
class LlamaShape:
    layers: int
    hidden_size: int
    mlp_size: int
    heads: int
    kv_heads: int
    head_size: int
    tied: bool
    norm_epsilon: float
    positions: int
    """The longest sequence that it was trained on."""
    rope_theta: float
    rope_scaling: tuple[float, ...] = ()
    """Llama 3's four numbers, in the order of LLAMA3_SCALING."""

    @classmethod
    def from_config(cls, config: Mapping[str, Any], name: str) -> Self:
        """From a Hugging Face config.json."""
        if config.get("model_type") not in FAMILY:
            raise PersonaError(
                f"{name} is a {config.get('model_type')!r} model. --backbone takes the Llama family "
                f"({', '.join(FAMILY)}), such as HuggingFaceTB/SmolLM2-135M-Instruct."
            )
        rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
        scaling = rope.get("rope_type", rope.get("type", "default"))
        for feature, used in {
            "biases": config.get("attention_bias") or config.get("mlp_bias"),
            "quantised weights": config.get("quantization_config"),
            f"the activation {config.get('hidden_act')}": config.get("hidden_act", "silu") != "silu",
            f"{scaling} rotary scaling": scaling not in ("default", "llama3"),
        }.items():
            if used:
                raise PersonaError(f"{name} uses {feature}, which --backbone does not support.")
        heads, positions = config["num_attention_heads"], config["max_position_embeddings"]
        return cls(
            config["num_hidden_layers"],
            config["hidden_size"],
            config["intermediate_size"],
            heads,
            config.get("num_key_value_heads") or heads,
            config.get("head_dim") or config["hidden_size"] // heads,
            config.get("tie_word_embeddings", False),
            config["rms_norm_eps"],
            min(positions, config.get("sliding_window") or positions),
            rope.get("rope_theta", config.get("rope_theta", 10_000.0)),
            tuple(rope[key] for key in LLAMA3_SCALING) if scaling == "llama3" else (),
        )

    def rotation(self, positions: NDArray[np.int64]) -> NDArray[np.float32]:
        """The 2 x 2 matrices [positions, 1, 2, 2, head size / 2] that turn queries and keys.

        They also scale both, so that their product needs no division by the root of the head size.
        """
        return _rotations(self, 1 << max(10, int(positions.max()).bit_length())).take(positions, 0)


@lru_cache(8)
def _rotations(shape: LlamaShape, count: int) -> NDArray[np.float32]:
    frequencies = shape.rope_theta ** -(np.arange(0, shape.head_size, 2) / shape.head_size)
    if shape.rope_scaling:
        factor, low, high, trained = shape.rope_scaling
        kept = np.clip((trained * frequencies / (2 * math.pi) - low) / (high - low), 0, 1)
        frequencies *= kept + (1 - kept) / factor
    angles = np.arange(count)[:, None, None] * frequencies
    cos, sin = np.cos(angles), np.sin(angles)
    matrices = np.stack([np.stack([cos, sin], 2), np.stack([-sin, cos], 2)], 2, dtype=np.float32)
    return matrices * np.float32(shape.head_size**-0.25)
