"""Which personas a model knows, and how names and values become the network's ids."""

import math
import unicodedata
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

from model_core.errors import RequestError, valid_ones
from model_core.name_filter import NameFilter, name_hash

Kind = Literal["seq2seq", "profile", "speaker", "speaker-addressee", "character"]
Value = str | bool | int | float | None

NOT_GIVEN = 0
OTHER = "other"
DESCRIPTION = "description"
ROLES = ("speaker", "addressee")
FIELDS: dict[Kind, tuple[str, ...]] = {
    "seq2seq": (),
    "profile": ("profile",),
    "speaker": ("speaker",),
    "speaker-addressee": ("speaker", "addressee"),
    "character": ("profile", DESCRIPTION, "speaker", "addressee"),
}


def fold(name: str) -> str:
    """The form in which names, keys and values are compared: without case or surplus spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def alias_key(name: str) -> str:
    return name_hash(fold(name))[:4].hex()


def value_text(value: str | float) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


@dataclass(frozen=True)
class Choices:
    """The speakers, or the values of one attribute. Label i has id i + 1; id 0 is "not given".

    Only the labels are stored readably. `aliases` maps the `alias_key` of a name that training replaced
    to its label, and `folded` holds the names that became `other`. A number x belongs to the label at
    index `bisect_right(edges, x)`, so with edges the buckets are the first labels.
    """

    labels: tuple[str, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)
    edges: tuple[float, ...] = ()
    folded: tuple[NameFilter, ...] = ()

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {fold(label): number for number, label in enumerate(self.labels, 1)}

    def find(self, name: str) -> int | None:
        """The id of a name, or of a number's bucket."""
        if (known := self.own_id(name)) is not None:
            return known
        return self._ids.get(OTHER) if self.was_folded(name) else None

    def was_folded(self, name: str) -> bool:
        return any(fold(name) in names for names in self.folded)

    def own_id(self, name: str) -> int | None:
        """Like `find`, but None for a name that was folded."""
        if (known := self._ids.get(fold(name))) is not None:
            return known
        if self.aliases and (label := self.aliases.get(alias_key(name))) is not None:
            return self._ids.get(fold(label))
        if not self.edges:
            return None
        try:
            number = float(name)
        except ValueError:
            return None
        return bisect_right(self.edges, number) + 1 if math.isfinite(number) else None

    def require(self, name: str, what: str) -> int:
        if (found := self.find(name)) is None:
            numbers = " A number works too." if self.edges else ""
            raise RequestError(f"Unknown {what} {name[:64]!r}. {valid_ones(name, self.labels)}{numbers}")
        return found

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        labels, aliases, edges = tuple(data["labels"]), data["aliases"], tuple(data["edges"])
        if "folded" in data:
            return cls(labels, aliases, edges, tuple(NameFilter(**names) for names in data["folded"]))
        # Release 0.1.0 wrote every name out, the folded ones among the aliases.
        folded = [name for name, label in aliases.items() if label == OTHER]
        hashed = {alias_key(name): label for name, label in aliases.items() if label != OTHER}
        return cls(labels, hashed, edges, (NameFilter.of(folded),) if folded else ())


@dataclass(frozen=True)
class Personas:
    """A persona is a row of ids: one for each attribute, or the speaker's and then the addressee's.

    A backbone's kind is `character`. It reads personas as text, so only its speakers have ids.
    """

    kind: Kind
    speakers: Choices = field(default_factory=Choices)
    attributes: dict[str, Choices] = field(default_factory=dict)
    profiles: dict[str, dict[str, str]] = field(default_factory=dict)
    """For a backbone, what the speakers table said of each speaker."""

    @property
    def places(self) -> dict[str, Choices]:
        """What each place in the row stands for."""
        if self.kind == "profile":
            return {fold(key): choices for key, choices in self.attributes.items()}
        return {role: self.speakers for role in ROLES if role in FIELDS[self.kind]}

    def labels(self, ids: Sequence[int]) -> dict[str, str]:
        """The label of each place that is given."""
        places = zip(self.places.items(), ids, strict=True)
        return {place: choices.labels[id_ - 1] for (place, choices), id_ in places if id_ != NOT_GIVEN}

    @property
    def sizes(self) -> tuple[int, ...]:
        """How many ids each place in the row can take."""
        return tuple(len(choices.labels) + 1 for choices in self.places.values())

    def resolve(
        self, profile: Mapping[str, Value] | None, speaker: str | int | None, addressee: str | int | None
    ) -> tuple[int, ...]:
        """The row of ids for a request's fields, of which the caller passes only those in FIELDS."""
        if self.kind == "profile":
            return self._profile_ids(profile or {})
        given = {"speaker": speaker, "addressee": addressee}
        return tuple(self._speaker_id(given[role], role) for role in self.places)

    def has_speaker(self, given: str | int) -> bool:
        return (
            bool(self.speakers.find(given))
            if isinstance(given, str)
            else 1 <= given <= len(self.speakers.labels)
        )

    def _speaker_id(self, given: str | int | None, role: str) -> int:
        if given is None:
            return NOT_GIVEN
        if self.kind == "character" and not self.speakers.labels:
            raise RequestError(f'This model lists no {role}s. Give a name in the profile: {{"name": "Ada"}}.')
        if isinstance(given, str):
            return self.speakers.require(given, role)
        if not 1 <= given <= len(self.speakers.labels):
            raise RequestError(f"Unknown {role} ID {given}. Valid: 1 to {len(self.speakers.labels)}.")
        return given

    def _profile_ids(self, profile: Mapping[str, Value]) -> tuple[int, ...]:
        keys = {fold(key): key for key in self.attributes}
        ids: dict[str, int] = {}
        for given, value in profile.items():
            key = keys.get(fold(given))
            if key is None:
                raise RequestError(
                    f"Unknown profile key {given[:64]!r}. {valid_ones(given, self.attributes)}"
                )
            if key in ids:
                raise RequestError(f"The profile gives {key!r} twice. Keep one.")
            values = self.attributes[key]
            ids[key] = NOT_GIVEN if value is None else values.require(value_text(value), f"{key} value")
        return tuple(ids.get(key, NOT_GIVEN) for key in self.attributes)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        attributes = {key: Choices.from_json(values) for key, values in data["attributes"].items()}
        return cls(data["kind"], Choices.from_json(data["speakers"]), attributes, data.get("profiles", {}))
