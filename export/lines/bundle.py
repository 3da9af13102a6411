"""A sheet, made ready to go into a bundle."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from export.lines.embedding import build_index, read_intents
from export.lines.encoders import DEFAULT, EncoderFiles, find_encoder, stored_encoder
from model_core.backbone.character import Character
from model_core.bundle import MANIFEST, read_manifest, verify
from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError, RequestError
from model_core.lines.encoder import GRAPH, TOKENIZER, SentenceEncoder
from model_core.lines.index import Index
from model_core.lines.sheet import MIN_MATCH, SHEET, Sheet
from model_core.personas import fold


@dataclass(frozen=True)
class Lines:
    sheet: Sheet
    index: Index
    encoder: EncoderFiles

    @classmethod
    def stored_in(cls, folder: Path) -> Self | None:
        if not (folder / MANIFEST).is_file() or SHEET not in read_manifest(folder):
            return None
        verify(folder)
        sheet = Sheet.load(folder)
        return cls(sheet, Index.load(folder), stored_encoder(folder, sheet))

    @classmethod
    def build(
        cls, sheet: Sheet, model: Path, encoder: str | None = None, min_match: float | None = None
    ) -> Self:
        """If `model` has lines already, its encoder, threshold and profiles stay unless others are given."""
        earlier = cls.stored_in(model)
        if earlier and not sheet.profiles:
            known = {fold(name): profile for name, profile in earlier.sheet.profiles.items()}
            sheet = replace(
                sheet, profiles={name: known[fold(name)] for name in sheet.rows if fold(name) in known}
            )
        _check_profiles(sheet, ModelSpec.load(model))
        files = earlier.encoder if earlier and not encoder else find_encoder(encoder or DEFAULT)
        if min_match is None:
            min_match = (
                earlier.sheet.min_match if earlier and earlier.encoder.name == files.name else MIN_MATCH
            )
        index = build_index(sheet.lines, SentenceEncoder(files.graph, files.tokenizer), read_intents())
        return cls(replace(sheet, encoder=files.name, min_match=min_match), index, files)

    def write(self, folder: Path) -> None:
        self.sheet.save(folder)
        self.index.save(folder)
        shutil.copyfile(self.encoder.graph, folder / GRAPH)
        shutil.copyfile(self.encoder.tokenizer, folder / TOKENIZER)
        SentenceEncoder(folder / GRAPH, folder / TOKENIZER)  # a graph with external data would not open here


def _check_profiles(sheet: Sheet, model: ModelSpec) -> None:
    """What fails here would fail each of that speaker's requests."""
    if sheet.profiles and model.personas.kind not in ("character", "profile"):
        raise PersonaError(
            f"A {model.personas.kind} model reads no profiles. "
            "Leave out --speakers, or export demo-character."
        )
    for speaker, profile in sheet.profiles.items():
        try:
            if model.base:
                Character.of(profile | {"speaker": speaker}).tokens(model.chat, model.architecture.window)
            else:
                model.personas.resolve(profile, None, None)
        except RequestError as error:
            raise PersonaError(
                f"In --speakers, the model cannot read the row of {speaker}. {error}"
            ) from None
