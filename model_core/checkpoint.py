"""The three files that make a trained model. A run and a bundle both hold them."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from model_core.architecture import FOR_BACKBONE, Architecture
from model_core.backbone.base import BaseModel
from model_core.backbone.character import Character
from model_core.backbone.chat_tokenizer import ChatTokenizer
from model_core.errors import PersonaError
from model_core.personas import NOT_GIVEN, Personas
from model_core.storage import write_file
from model_core.subwords import Subwords
from model_core.tokenizer import Tokenizer

FORMAT = 2
"""Format 2 adds backbones. Every model of format 1 is also one of format 2."""
MODEL = "model.json"
WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class ModelSpec:
    """Everything about a model but its weights."""

    architecture: Architecture
    personas: Personas
    tokenizer: Tokenizer
    base: BaseModel | None = None
    """The pretrained backbone. Without one, the network is the papers' recurrent one."""

    @property
    def plain(self) -> bool:
        """Without a persona or a latent variable: a model that any other can be grown from."""
        return self.personas.kind == "seq2seq" and not self.architecture.cvae

    @property
    def entry(self) -> str | None:
        """Where the persona enters the decoder."""
        if self.personas.kind in ("seq2seq", "character"):
            return None
        usual = "pab" if self.personas.kind == "profile" else "input"
        return usual if self.architecture.entry == "auto" else self.architecture.entry

    @property
    def explains(self) -> tuple[bool, bool]:
        """Whether each step has attribute weights, and whether it has a PAB gate."""
        return (
            self.personas.kind == "profile" and self.architecture.fusion == "attention",
            self.entry == "pab",
        )

    @property
    def chat(self) -> ChatTokenizer:
        assert isinstance(self.tokenizer, ChatTokenizer)
        return self.tokenizer

    def encode_persona(self, labels: Mapping[str, str]) -> tuple[tuple[int, ...], bool]:
        """What the network reads for a pair's labels, and whether it had to take one as not given."""
        if self.base:
            limits = self.chat, self.architecture.window
            return Character.of(labels).shortened(*limits).tokens(*limits), False
        places = self.personas.places.items()
        ids = [choices.find(labels[place]) if place in labels else NOT_GIVEN for place, choices in places]
        return tuple(id_ or NOT_GIVEN for id_ in ids), None in ids

    def blank_prompt(self) -> tuple[list[int], tuple[int, ...]]:
        """The source and the persona that say nothing."""
        return self.tokenizer.join_turns([], self.architecture.window)[0], self.encode_persona({})[0]

    def save(self, folder: Path) -> None:
        settings = asdict(self.architecture)
        model = {
            "format": FORMAT,
            "architecture": {key: settings[key] for key in FOR_BACKBONE} if self.base else settings,
            "personas": asdict(self.personas),
            "base": self.base and self.base.save(folder),
        }
        write_file(folder / self.tokenizer.file, self.tokenizer.model)
        write_file(folder / MODEL, json.dumps(model, indent=1).encode())

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / MODEL).is_file():
            raise PersonaError(f"{folder} is not a run or a bundle: it has no {MODEL}. Check the path.")
        try:
            model = json.loads((folder / MODEL).read_bytes())
            check_format(folder, model["format"])
            personas = Personas.from_json(model["personas"])
            base = BaseModel.from_json(model["base"], folder) if model.get("base") else None
            return cls(
                Architecture(**model["architecture"]), personas, load_tokenizer(folder, personas), base
            )
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            raise PersonaError(
                f"{folder} is damaged: {MODEL}, {Subwords.file} or {ChatTokenizer.file} cannot be read "
                f"({error}). Restore a copy."
            ) from error


def load_tokenizer(folder: Path, personas: Personas) -> Tokenizer:
    kind = ChatTokenizer if personas.kind == "character" else Subwords
    return kind((folder / kind.file).read_bytes())


def check_format(folder: Path, found: int) -> None:
    if found not in range(1, FORMAT + 1):
        raise PersonaError(
            f"{folder} has format {found}; this version reads up to {FORMAT}. Upgrade persona-serve."
        )
