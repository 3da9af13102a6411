"""The model that `--init` or `--backbone` names."""

from dataclasses import replace
from pathlib import Path

from model_core.architecture import Architecture
from model_core.backbone.base import BaseModel
from model_core.backbone.chat_tokenizer import ChatTokenizer
from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from model_core.personas import Choices, Kind, Personas
from model_core.request import MAX_TOKENS
from training.settings.presets import BACKBONE, Sections


def pretrained(name: str) -> ModelSpec:
    """A base model, as a model that knows no speaker yet."""
    base, settings = BaseModel.open(name), Architecture(**BACKBONE["network"])
    settings = replace(settings, window=max(1, min(settings.window, base.shape.positions - MAX_TOKENS)))
    return ModelSpec(
        settings, Personas("character"), ChatTokenizer(base.path(ChatTokenizer.file).read_bytes()), base
    )


def continued(folder: Path, kind: Kind | None, given: Sections, demo: bool = False) -> ModelSpec:
    """A `demo` lends its language and not its cast: only the speakers of the new data will be listed."""
    spec = ModelSpec.load(folder)
    rank = spec.architecture.lora_rank
    if spec.base and str(given.get("network", {}).get("lora_rank", rank)) != str(rank):
        raise PersonaError(
            f"--init keeps its model's adapter, whose network.lora_rank is {rank}. Drop one of the two."
        )
    if not spec.base and not spec.plain and kind not in (None, spec.personas.kind):
        raise PersonaError(
            f"{folder.name} is a {spec.personas.kind} model, and --init keeps that. Drop --model."
        )
    return replace(spec, personas=replace(spec.personas, speakers=Choices(), profiles={})) if demo else spec
