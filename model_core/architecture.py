"""The settings that shape a network. The defaults are the `small` preset's."""

from dataclasses import dataclass, fields
from typing import Literal

from model_core.errors import PersonaError

FOR_BACKBONE = ("history", "window", "reply_length", "prior_share", "lora_rank")
"""The settings that apply to a pretrained backbone, which brings its own sizes."""


@dataclass(frozen=True)
class Architecture:
    cell: Literal["gru", "lstm"] = "gru"
    """The recurrent cell, on both sides."""
    layers: int = 1
    """Recurrent layers, on each side."""
    bidirectional: bool = True
    """Read the post in both directions. A CVAE always does."""
    embedding_size: int = 128
    """Width of a token's vector, shared by encoder and decoder."""
    encoder_size: int = 64
    """Width of the encoder, for each direction."""
    decoder_size: int = 256
    """Width of the decoder."""
    attention_size: int = 64
    """Width of the layer that scores attention."""
    tie_embeddings: bool = True
    """Score tokens with their embeddings, not with an output matrix of their own."""
    persona_size: int = 60
    """Width of the persona vector. Concatenation shares it out among the attributes."""
    fusion: Literal["attention", "average", "concatenation"] = "attention"
    """How a profile's attributes become one vector."""
    entry: Literal["auto", "input", "paa", "pab"] = "auto"
    """Where the persona enters the decoder. `auto` is `pab` for a profile and `input` for speakers."""
    cvae: bool = False
    """Add a latent variable."""
    latent_size: int = 32
    """Width of the latent variable."""
    bow_size: int = 128
    """Hidden width of the bag-of-words network."""
    dropout: float = 0.1
    """Share of activations dropped in training."""
    history: int = 2
    """Turns before the post that the model reads. 0 is the papers' setting."""
    window: int = 48
    """Tokens of history and post that the model reads, counted from the end."""
    reply_length: int = 32
    """Tokens of each reply that are trained on, and a request's default `max_length`."""
    prior_share: float = 0.08
    """Share of pairs trained without post or persona. Decoding learns from them which replies are generic."""
    lora_rank: int = 16
    """For a backbone, the rank of its adapter. 0 trains all its weights instead."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            least = 0 if setting.name in ("history", "lora_rank") else 1
            if setting.type is int and value < least:
                raise PersonaError(f"network.{setting.name} is {value}; it must be at least {least}.")
            if setting.type is float and not 0 <= value < 1:
                raise PersonaError(f"network.{setting.name} is {value}; it must be from 0 to below 1.")
