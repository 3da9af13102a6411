"""What the writer gave, and how a bundle stores it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from model_core.errors import PersonaError

SHEET = "lines.json"
FALLBACK = "*"
"""The cue of a line that is given when no other is close enough."""
MIN_MATCH = 0.22


class Line(NamedTuple):
    speaker: str
    """Empty for a line that answers requests without a speaker."""
    cue: str
    reply: str
    values: tuple[str, ...] = ()
    """One for each of the sheet's attributes. An empty one suits every request."""


class Found(NamedTuple):
    score: float
    line: Line


@dataclass(frozen=True)
class Sheet:
    lines: list[Line]
    attributes: list[str]
    profiles: dict[str, dict[str, str]]
    """What the speakers table said of each speaker."""
    encoder: str = ""
    min_match: float = MIN_MATCH

    @cached_property
    def rows(self) -> dict[str, list[int]]:
        """The places of each speaker's lines."""
        rows: dict[str, list[int]] = {}
        for row, line in enumerate(self.lines):
            rows.setdefault(line.speaker, []).append(row)
        return rows

    def save(self, folder: Path) -> None:
        stored = {name: getattr(self, name) for name in self.__dataclass_fields__}
        (folder / SHEET).write_bytes(json.dumps(stored, ensure_ascii=False).encode())

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            stored = json.loads((folder / SHEET).read_bytes())
            lines = [Line(who, cue, reply, tuple(values)) for who, cue, reply, values in stored["lines"]]
            return cls(**stored | {"lines": lines})
        except (ValueError, KeyError, TypeError) as error:
            raise PersonaError(
                f"{folder / SHEET} cannot be read ({error}). Export the lines again."
            ) from error
