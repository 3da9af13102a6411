"""From a preset, a TOML file and KEY=VALUE flags to a checked Config."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from model_core.architecture import Architecture
from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError, valid_ones
from model_core.personas import Kind
from model_core.request import MAX_TOKENS
from training.settings.applicability import given_keys, refuse, unused_by_backbone
from training.settings.presets import (
    BACKBONE,
    PAPER_EMBEDDINGS,
    WHOLE_BACKBONE_RATE,
    Preset,
    Sections,
    preset_sections,
)
from training.settings.training import Config

FINE_TUNING_RATE = 1 / 3  # of the preset's
WITHOUT_WEIGHTS = ("dropout", "history", "window", "reply_length", "prior_share")
PERSONA_AND_LATENT = ("persona_size", "fusion", "entry", "cvae", "latent_size", "bow_size")
KEYS = [f"{section}.{key}" for section, values in asdict(Config()).items() for key in values]
LEAST_WINDOW = 128


def gather(file: Path | None, assignments: Sequence[str], flags: Mapping[str, Mapping[str, Any]]) -> Sections:
    """What the user set. `--set` overrides the file, and a flag of its own overrides both."""
    given: Sections = {}
    for source in (_read(file) if file else {}, *map(_assignment, assignments), flags):
        for section, values in source.items():
            if not isinstance(values, Mapping):
                raise _unknown(section)
            for key in values:
                if f"{section}.{key}" not in KEYS:
                    raise _unknown(f"{section}.{key}")
        given = merged(given, source)
    return given


def resolve(preset: Preset, given: Sections, kind: Kind | None, base: ModelSpec | None = None) -> Config:
    """The user's settings over the preset's. `base` is the model that `--init` or `--backbone` continues."""
    if base is not None and base.base is not None:
        return _for_backbone(preset, given, base, base.base.shape.positions)
    if "lora_rank" in given.get("network", {}):
        raise PersonaError(
            "network.lora_rank applies only to a pretrained model. Add --backbone, or drop it."
        )
    cvae = base.architecture.cvae if base and not base.plain else _checked(given).network.cvae
    config = _checked(preset_sections(preset, kind, cvae))
    if base is not None:
        if preset != "small" and base.architecture.embedding_size not in PAPER_EMBEDDINGS:
            raise PersonaError(
                f"--init keeps its model's sizes, which are not those of --preset {preset}. Drop one."
            )
        rate = config.training.learning_rate * FINE_TUNING_RATE
        config = replace(
            config, network=base.architecture, training=replace(config.training, learning_rate=rate)
        )
    config = _over(config, given)
    if base is not None:
        _check_kept(config.network, base)
    return config


def _for_backbone(preset: Preset, given: Sections, base: ModelSpec, positions: int) -> Config:
    if preset != "small":
        raise PersonaError(
            f"--preset {preset} sizes a recurrent network. A backbone has its own sizes: drop it."
        )
    refuse(given_keys(given), unused_by_backbone())
    config = replace(_checked(BACKBONE), network=base.architecture)
    if not _over(config, given).network.lora_rank:
        config = replace(config, training=replace(config.training, learning_rate=WHOLE_BACKBONE_RATE))
    config = _over(config, given)
    if not LEAST_WINDOW <= config.network.window <= positions - MAX_TOKENS:
        raise PersonaError(
            f"network.window must be from {LEAST_WINDOW} to {positions - MAX_TOKENS} for this model."
        )
    return config


def _over(config: Config, given: Sections) -> Config:
    defaults = asdict(config)
    if "epochs" in given.get("training", {}):
        defaults["training"]["max_tokens"] = 0
    if "batch_tokens" in given.get("training", {}):
        defaults["training"] |= {"batch_pairs": 0, "least_steps": 0}
    if "patience" in given.get("training", {}):
        defaults["training"]["least_validation_pairs"] = 0
    return _checked(merged(defaults, given))


def _check_kept(network: Architecture, base: ModelSpec) -> None:
    free = WITHOUT_WEIGHTS + (PERSONA_AND_LATENT if base.plain else ())
    for key, value in asdict(base.architecture).items():
        if key not in free and getattr(network, key) != value:
            raise PersonaError(
                f"--init keeps its model's architecture, where network.{key} is {value}. Drop one of the two."
            )
    if base.plain and network.cvae and not network.bidirectional:
        raise PersonaError("A CVAE reads in both directions, and the model of --init does not. Drop --cvae.")


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise PersonaError(f"{file} is not TOML in UTF-8: {error}.") from None


def _assignment(text: str) -> dict[str, Any]:
    path, equals, literal = (part.strip() for part in text.partition("="))
    if not equals:
        raise PersonaError(f"--set takes KEY=VALUE, such as training.seed=1, not {text!r}.")
    *parents, last = path.split(".")
    value: Any = literal  # pydantic converts text to a number or a truth value where the setting is one
    if literal.startswith(("[", "{", '"')):
        try:
            value = tomllib.loads(f"value = {literal}")["value"]
        except ValueError as error:
            raise PersonaError(f"The value in --set {text!r} is not TOML: {error}.") from None
    nested = {last: value}
    for key in reversed(parents):
        nested = {key: nested}
    return nested


def _unknown(key: str) -> PersonaError:
    moved = [known for known in KEYS if known.split(".")[1] == key.split(".")[-1]]
    hint = f"Did you mean {' or '.join(moved)}?" if moved else valid_ones(key, KEYS)
    return PersonaError(f"Unknown setting {key!r}. {hint}")


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(under)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both else value
    return result


def _checked(sections: Sections) -> Config:
    try:
        return TypeAdapter(Config).validate_python(sections)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise PersonaError(f"{key} cannot be {first['input']!r}. {first['msg']}.") from None
