"""What each preset changes from the defaults, which are `small`."""

from typing import Any, Literal

from model_core.personas import Kind

Preset = Literal["small", "paper"]
Sections = dict[str, dict[str, Any]]

PAPER_VOCABULARY = 40_000
BOTH_NETWORKS = {
    "bidirectional": False,
    "tie_embeddings": False,
    "history": 0,
    "window": 50,
    "reply_length": 50,
}
BOTH_TRAININGS = {
    "max_tokens": 0,
    "optimiser": "adamw",
    "state_rate": 1.0,
    "start_rate": 1.0,
    "rare_damping": 0.0,
    "scored_tokens": 0,
    "weight_decay": 0.0,
    "bow_weight": 1.0,
    "free_bits": 0.0,
    "validate_every": 5_000_000,
}
ZHENG = {
    "layers": 2,
    "embedding_size": 100,
    "encoder_size": 512,
    "decoder_size": 512,
    "attention_size": 512,
    "persona_size": 90,
}
LIANG = {
    "cell": "lstm",
    "layers": 4,
    "embedding_size": 512,
    "dropout": 0.2,
    "latent_size": 200,
    "bow_size": 400,
}
LIANG_WIDTHS = {  # (kind, CVAE): encoder, decoder, speaker vector
    ("speaker", False): (400, 400, 512),
    ("speaker-addressee", False): (512, 512, 128),
    ("speaker", True): (300, 512, 128),
    ("speaker-addressee", True): (400, 400, 128),
}
PAPER_EMBEDDINGS = (ZHENG["embedding_size"], LIANG["embedding_size"])
BACKBONE: Sections = {
    "network": {"history": 6, "window": 1024, "reply_length": 40, "prior_share": 0.0},
    "training": {
        "epochs": 2,
        "max_tokens": 300_000,
        "batch_tokens": 256,
        "least_steps": 100,
        "optimiser": "adamw",
        "learning_rate": 6e-4,
        "warmup_steps": 30,
        "weight_decay": 0.0,
        "scored_tokens": 0,
        "validation_pairs": 500,
        "validate_every": 50_000,
    },
}
FIRST_RELEASE: Sections = {
    "data": {"keep_contact_details": True, "memorise": True},
    "training": {"least_validation_pairs": 0},
}
"""The settings that behave as release 0.1.0 did, which lacked them."""
WHOLE_BACKBONE_RATE = 5e-5
"""The learning rate without LoRA."""


def preset_sections(preset: Preset, kind: Kind | None, cvae: bool) -> Sections:
    """The `data` section does not depend on `kind`, which only the data may tell."""
    if preset == "small":
        return {}
    network: dict[str, Any] = ZHENG
    training = {"learning_rate": 1e-3, "batch_pairs": 120}
    if kind is not None and (kind, cvae) in LIANG_WIDTHS:
        encoder, decoder, speaker = LIANG_WIDTHS[kind, cvae]
        network = LIANG | {"encoder_size": encoder, "decoder_size": decoder}
        network |= {"attention_size": decoder, "persona_size": speaker}
        training = {"learning_rate": 1e-2, "batch_pairs": 64 if cvae else 96}
    return {
        "network": BOTH_NETWORKS | network,
        "data": {"vocabulary_size": PAPER_VOCABULARY, "memorise": True},
        "training": BOTH_TRAININGS | training,
    }
