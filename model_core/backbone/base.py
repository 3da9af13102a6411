"""The pretrained model under an adapter: which one it is, and where its files are."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from model_core import hub
from model_core.backbone.shape import LlamaShape
from model_core.digests import digest
from model_core.errors import PersonaError

TOKENIZER = "tokenizer.json"
WEIGHTS = "model.safetensors"
SHARDS = "model.safetensors.index.json"


@dataclass(frozen=True)
class BaseModel:
    name: str
    revision: str | None
    """Its commit on huggingface.co. A model from a folder has none, and is copied into runs and bundles."""
    files: dict[str, str]
    """The SHA-256 of its tokenizer and of each file of weights."""
    shape: LlamaShape
    folder: Path = field(default=Path(), compare=False)

    @classmethod
    def open(cls, name: str) -> Self:
        """A folder, or else a name on huggingface.co. Only JSON and safetensors files are ever read."""
        folder = Path(name).expanduser()
        config = _find(name, folder, "config.json", None)
        revision = None if folder.is_dir() else hub.revision_of(config, "config.json")
        try:
            shape = LlamaShape.from_config(json.loads(config.read_bytes()), name)
            paths = [_find(name, folder, TOKENIZER, revision), *_weights(name, folder, revision)]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise PersonaError(f"The config or the index of {name} cannot be read ({error!r}).") from error
        files = {path.name: digest(path) for path in paths}
        return cls(name if revision else folder.resolve().name, revision, files, shape, folder)

    def path(self, file: str) -> Path:
        """Checked against its SHA-256, and downloaded if need be."""
        if self.revision:
            return hub.download(self.name, file, self.revision, self.files[file])
        if not (path := self.folder / file).is_file() or digest(path) != self.files[file]:
            raise PersonaError(f"{path} is missing, or is not what the model was trained on. Restore a copy.")
        return path

    @property
    def weight_files(self) -> list[str]:
        return [file for file in self.files if file != TOKENIZER]

    def save(self, folder: Path) -> dict[str, Any]:
        """Copy what cannot be downloaded again, and return what model.json stores."""
        for file in () if self.revision else self.weight_files:
            shutil.copyfile(self.path(file), folder / file)
        return {key: value for key, value in asdict(self).items() if key != "folder"}

    @classmethod
    def from_json(cls, data: Mapping[str, Any], folder: Path) -> Self:
        shape = LlamaShape(**data["shape"] | {"rope_scaling": tuple(data["shape"]["rope_scaling"])})
        return cls(data["name"], data["revision"], data["files"], shape, folder)


def _find(name: str, folder: Path, file: str, revision: str | None) -> Path:
    if not folder.is_dir():
        return hub.download(name, file, revision)
    if not (folder / file).is_file():
        raise hub.MissingFile(f"{name} has no {file}.")
    return folder / file


def _weights(name: str, folder: Path, revision: str | None) -> list[Path]:
    try:
        return [_find(name, folder, WEIGHTS, revision)]
    except hub.MissingFile:
        try:
            shards = json.loads(_find(name, folder, SHARDS, revision).read_bytes())["weight_map"]
        except hub.MissingFile:
            raise PersonaError(
                f"{name} has no {WEIGHTS}. Only safetensors are loaded, because other formats can run code."
            ) from None
    return [_find(name, folder, Path(file).name, revision) for file in sorted(set(shards.values()))]
