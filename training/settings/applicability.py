"""Refuses a flag or a setting that would have no effect."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from model_core.architecture import FOR_BACKBONE, Architecture
from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from model_core.personas import Kind, fold
from training.settings.data import DataSettings
from training.settings.training import Config

Unused = Iterator[tuple[Collection[str], str]]
"""Keys that do not apply, with the cause and the fix."""

SPEAKERS = "--speakers"
FLAGS = {
    "network.cvae": "--cvae",
    "data.attributes": "--attributes",
    "data.addressee_column": "--addressee-column",
}
ATTRIBUTES = (SPEAKERS, "data.attributes")
WITH_ATTRIBUTES = ("profile", "character")
WITH_ADDRESSEES = ("speaker-addressee", "character")
TOKENIZER = ("data.tokens", "data.vocabulary_size")
VALUES = ("data.edges", "data.buckets", "data.max_values")
LATENT = (
    *("network.latent_size", "network.bow_size"),
    *("training.kl_anneal_share", "training.bow_weight", "training.free_bits"),
)
PERSONA = ("network.persona_size", "network.entry", "training.persona_dropout", "data.min_replies")
RECURRENT_ONLY = {
    *(f"network.{key}" for key in asdict(Architecture()) if key not in FOR_BACKBONE),
    *(f"training.{key}" for key in ("state_rate", "start_rate", "rare_damping", "scored_tokens")),
    *TOKENIZER,
    *VALUES,
    *LATENT,
}


def given_keys(given: Mapping[str, Mapping[str, Any]], speakers: object = None) -> list[str]:
    keys = [f"{section}.{key}" for section, values in given.items() for key in values]
    return [SPEAKERS, *keys] if speakers else keys


def refuse(keys: Sequence[str], unused: Unused) -> None:
    for inapplicable, reason in unused:
        for key in keys:
            if key in inapplicable:
                raise PersonaError(f"{FLAGS.get(key, key)} {reason}")


def unused_by_backbone() -> Unused:
    yield RECURRENT_ONLY, "applies only to the recurrent models, not to a backbone. Drop it."


def unused_by_inspect() -> Unused:
    keys = given_keys({section: values for section, values in asdict(Config()).items() if section != "data"})
    yield (*keys, *TOKENIZER), "changes nothing that inspect shows. Drop it."


def unused_by_evaluate(specs: Sequence[ModelSpec]) -> Unused:
    if not any(spec.architecture.cvae for spec in specs):
        yield ("--samples",), "applies only to a CVAE, and no model here is one. Drop it."
    kinds = {spec.personas.kind for spec in specs}
    if kinds.isdisjoint(WITH_ATTRIBUTES):
        yield ATTRIBUTES, "applies to attributes, and no model here has any. Drop it."
    if kinds.isdisjoint(WITH_ADDRESSEES):
        yield ("data.addressee_column",), "applies to addressees, and no model here has any. Drop it."


def unused_by_kind(kind: Kind, data: DataSettings) -> Unused:
    """What a kind of model has no place for."""
    merged, fix = set(map(fold, data.merges)), "Drop it, or choose another --model."
    if kind not in WITH_ATTRIBUTES:
        reason = f"applies to attributes, and a {kind} model has none. Drop it, or use --model profile or "
        merges = ["data.merges"] if merged - {"speaker"} else []
        yield (*ATTRIBUTES, *VALUES, "network.fusion", *merges), reason + "--init demo-character."
    if kind in ("profile", "seq2seq"):
        names_choose_pairs = data.only_speaker or not data.self_replies
        merges = ["data.merges"] if "speaker" in merged and not names_choose_pairs else []
        yield ("data.max_speakers", *merges), f"applies to names, and a {kind} model stores none. {fix}"
    if kind == "seq2seq":
        yield PERSONA, f"applies to personas, and a seq2seq model has none. {fix}"
    if kind not in WITH_ADDRESSEES and data.self_replies and data.addressee_column != "none":
        yield ("data.addressee_column",), f"applies to addressees, and a {kind} model has none. {fix}"


def unused_by_training(config: Config, init: bool) -> Unused:
    """What the other settings leave no room for."""
    network, training = config.network, config.training
    if init:
        yield TOKENIZER, "applies to a new tokenizer, and --init keeps its model's. Drop one of the two."
    if not network.cvae:
        yield LATENT, "applies only to a CVAE. Add --cvae, or drop it."
    elif not network.bidirectional:
        yield ("network.bidirectional",), "cannot be false for a CVAE, which reads both ways. Drop it."
    if not network.history:
        yield ("training.history_dropout",), "does nothing where network.history is 0. Drop it."
    if training.batch_pairs:
        yield (
            ("training.batch_tokens", "training.least_steps"),
            "does nothing where training.batch_pairs sizes the batches. Drop it, or set that to 0.",
        )
