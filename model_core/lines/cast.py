"""A sheet's speakers, joined to those that the model knows."""

from dataclasses import replace
from typing import Any

from model_core.backbone.character import plain_key
from model_core.checkpoint import ModelSpec
from model_core.errors import RequestError, valid_ones
from model_core.lines.sheet import Sheet
from model_core.personas import FIELDS, ROLES, Personas, fold
from model_core.request import Request


class Cast:
    """A recurrent model has no id for a new speaker, so it generates for them as for a speaker not given."""

    def __init__(self, model: ModelSpec, sheet: Sheet) -> None:
        self._model = own = model.personas
        self._sheet_names = {fold(name): name for name in sheet.rows}
        self._line_keys = {plain_key(key): key for key in sheet.attributes}
        labels = {fold(name): name for name in own.speakers.labels}  # first, so that their IDs stay
        labels |= {
            folded: name for folded, name in self._sheet_names.items() if name and folded not in labels
        }
        profiles = {labels[fold(name)]: profile for name, profile in sheet.profiles.items()}
        speakers = replace(own.speakers, labels=tuple(labels.values()))
        self.spec = replace(model, personas=replace(own, speakers=speakers, profiles=own.profiles | profiles))
        """The model, with the speakers that a request may name."""
        self.generator = self.spec if model.base else model
        added = {"speaker": bool(labels), "profile": bool(sheet.attributes)}
        self.fields = tuple(
            name for name in FIELDS["character"] if name in FIELDS[own.kind] or added.get(name)
        )
        self._names = Personas("speaker", speakers)

    def selects_by(self, key: str) -> bool:
        return plain_key(key) in self._line_keys

    def speaker(self, request: Request) -> str:
        """As the sheet spells them. Empty if the request names nobody."""
        label = self._label(request.speaker)
        return self._sheet_names.get(fold(label), label)

    def for_generator(self, request: Request) -> dict[str, Any]:
        """The persona fields in which the generator's request differs."""
        if self.generator.base:
            return {}
        taken = FIELDS[self._model.kind]
        names = {role: self._label(getattr(request, role)) for role in ROLES if role in ("speaker", *taken)}
        known = {role: name if self._model.has_speaker(name) else None for role, name in names.items()}
        own = self._model.places if "profile" in taken else {}
        profile = {
            key: value
            for key, value in (request.profile or {}).items()
            if fold(key) in own or not self.selects_by(key)
        }
        if profile and "profile" not in taken:
            key = next(iter(profile))
            raise RequestError(
                f"Unknown profile key {key[:64]!r}. {valid_ones(key, self._line_keys.values())}"
            )
        given = set(map(fold, profile))
        stored = self.spec.personas.profiles.get(names["speaker"], {})
        profile |= {key: value for key, value in stored.items() if fold(key) not in given}
        return known | {"profile": profile or None}

    def _label(self, given: str | int | None) -> str:
        return self._names.labels(self._names.resolve(None, given, None)).get("speaker", "")
