"""The settings of a training. The defaults are the `small` preset's."""

import math
from dataclasses import dataclass, field, fields
from typing import Literal

from model_core.architecture import Architecture
from model_core.errors import PersonaError
from training.settings.data import DataSettings

POSITIVE = {
    "epochs",
    "batch_tokens",
    "learning_rate",
    "state_rate",
    "start_rate",
    "clip_norm",
    "validation_pairs",
    "max_minutes",
}
SHARES = {"persona_dropout", "history_dropout", "kl_anneal_share"}


@dataclass(frozen=True)
class TrainingSettings:
    epochs: int = 10
    """Most passes over the training pairs."""
    max_tokens: int = 7_000_000
    """Most target tokens to train on; 0 is no limit. Giving `epochs` lifts it."""
    max_minutes: float | None = None
    """Most minutes to train for, over all resumptions."""
    batch_tokens: int = 1500
    """Target tokens in a batch, over all processes. A tiny corpus gets fewer; see `least_steps`."""
    batch_pairs: int = 0
    """Pairs in a batch, in place of `batch_tokens`; 0 counts tokens."""
    least_steps: int = 400
    """Batches shrink, down to 32 tokens, until the training has this many steps."""
    loss: Literal["token", "reply"] = "token"
    """Whether each token or each reply counts equally. `reply` is Liang's, and suits `batch_pairs`."""
    optimiser: Literal["soap", "adamw"] = "soap"
    """`soap` is AdamW in the eigenbasis of each matrix's inputs. It wants a higher rate."""
    learning_rate: float = 0.024
    """The peak rate. It falls linearly over the last four fifths of the training."""
    state_rate: float = 0.17
    """The share of that rate for matrices that read recurrent states, as against embeddings."""
    start_rate: float = 0.17
    """The same for the matrices that make z and the decoder's first state."""
    rare_damping: float = 0.1
    """AdamW's epsilon for the tables of tokens, times the tokens in a batch. It slows rare tokens' rows."""
    scored_tokens: int = 1500
    """Tokens of the vocabulary that a step scores besides its targets, drawn at random; 0 is all."""
    warmup_steps: int = 100
    """Steps over which the rate rises; at most a tenth of the training."""
    weight_decay: float = 0.05
    """AdamW's decay of the matrices."""
    clip_norm: float = 1.0
    """Largest norm of a step's gradient."""
    persona_dropout: float = 0.1
    """Chance that each attribute, speaker or addressee is trained as "not given"."""
    history_dropout: float = 0.4
    """Share of batches trained without history. Else a post that comes alone would read as a greeting."""
    kl_anneal_share: float = 0.5
    """Share of the training over which a CVAE's KL weight rises from 0 to 1."""
    bow_weight: float = 0.25
    """Weight of a CVAE's bag-of-words loss. More of it raises the KL."""
    free_bits: float = 0.05
    """Nats of KL in each latent dimension that cost nothing."""
    validation_pairs: int = 2000
    """Most pairs that a validation scores."""
    validate_every: int = 250_000
    """Target tokens between validations, or an epoch if that is less."""
    patience: int = 5
    """Validations without a new best after which training stops; 0 never stops early."""
    least_validation_pairs: int = 20
    """Fewer pairs neither stop a training nor choose its weights. Giving `patience` turns it off."""
    seed: int = 0
    """Seeds the first weights, the order of the pairs and all dropout."""
    checkpoint_seconds: float = 60.0
    """Seconds between checkpoints. It may change when a run is resumed."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes CUDA when it is there. It may change when a run is resumed."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """`auto` takes bf16 where the hardware has it. It may change when a run is resumed."""

    def __post_init__(self) -> None:
        for name in (setting.name for setting in fields(self)):
            value = getattr(self, name)
            if not isinstance(value, int | float):
                continue
            if name in POSITIVE and not 0 < value < math.inf:
                raise PersonaError(f"training.{name} is {value}; it must be a number above 0.")
            if name in SHARES and not 0 <= value <= 1:
                raise PersonaError(f"training.{name} is {value}; it must be from 0 to 1.")
            if not 0 <= value < math.inf:
                raise PersonaError(f"training.{name} is {value}; it must be a number, 0 or more.")


@dataclass(frozen=True)
class Config:
    network: Architecture = field(default_factory=Architecture)
    data: DataSettings = field(default_factory=DataSettings)
    training: TrainingSettings = field(default_factory=TrainingSettings)
