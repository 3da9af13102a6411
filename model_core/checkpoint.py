"""The three files that make a trained model. A run and a bundle both hold them."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from model_core.architecture import Architecture
from model_core.errors import PersonaError
from model_core.personas import Personas
from model_core.storage import write_file
from model_core.subwords import Subwords
from model_core.tokenizer import Tokenizer

FORMAT = 1
MODEL = "model.json"
TOKENIZER = "tokenizer.model"
WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class ModelSpec:
    """Everything about a model but its weights."""

    architecture: Architecture
    personas: Personas
    tokenizer: Tokenizer

    @property
    def plain(self) -> bool:
        """Without a persona or a latent variable: a model that any other can be grown from."""
        return self.personas.kind == "seq2seq" and not self.architecture.cvae

    @property
    def entry(self) -> str | None:
        """Where the persona enters the decoder."""
        if self.personas.kind == "seq2seq":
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

    def blank_prompt(self) -> tuple[list[int], tuple[int, ...]]:
        """The source and the persona that say nothing."""
        return self.tokenizer.join_turns([], self.architecture.window)[0], (0,) * len(self.personas.sizes)

    def save(self, folder: Path) -> None:
        model = {
            "format": FORMAT,
            "architecture": asdict(self.architecture),
            "personas": asdict(self.personas),
        }
        write_file(folder / TOKENIZER, self.tokenizer.model)
        write_file(folder / MODEL, json.dumps(model, indent=1).encode())

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / MODEL).is_file():
            raise PersonaError(f"{folder} is not a run or a bundle: it has no {MODEL}. Check the path.")
        try:
            model = json.loads((folder / MODEL).read_bytes())
            check_format(folder, model["format"])
            return cls(
                Architecture(**model["architecture"]),
                Personas.from_json(model["personas"]),
                Subwords((folder / TOKENIZER).read_bytes()),
            )
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            raise PersonaError(
                f"{folder} is damaged: {MODEL} or {TOKENIZER} cannot be read ({error}). Restore a copy."
            ) from error


def check_format(folder: Path, found: int) -> None:
    if found != FORMAT:
        raise PersonaError(
            f"{folder} has format {found}; this version reads {FORMAT}. Upgrade persona-serve."
        )
