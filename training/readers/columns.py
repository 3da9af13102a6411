"""Which column of a table holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from model_core.errors import PersonaError
from model_core.personas import fold
from training.data_settings import DataSettings
from training.readers.grids import SAMPLE_ROWS, Grid
from training.readers.source import Source

NONE = "none"
LISTED = 20
_GROUPS = ("conversation", "conv", "episode", "scene", "season", "session", "thread")
USUAL = {
    "text": {"text", "line", "dialogue", "dialog", "utterance", "message", "content", "sentence"},
    "speaker": {
        *("name", "role", "sender", "from", "responder", "persona"),
        *(who + end for who in ("speaker", "character", "author", "user") for end in ("", "id", "name")),
    },
    "conversation": {
        *_GROUPS,
        *(
            group + end
            for group in (*_GROUPS, "dialogue", "dialog", "chat")
            for end in ("id", "no", "number")
        ),
    },
    "post": {"post", "prompt", "question", "query", "input", "context", "source"},
    "response": {"response", "reply", "answer", "output", "completion", "target"},
    "addressee": {"addressee", "poster"},
}


@dataclass(frozen=True)
class Columns:
    """Positions in the header. A table of pairs has a `post`, and its `text` is the response."""

    text: int
    speaker: int | None
    conversation: list[int]
    post: int | None
    addressee: int | None
    attributes: list[int]

    def describe(self, header: list[str]) -> str:
        roles: dict[str, Sequence[int | None]] = {
            "conversation": self.conversation,
            "addressee": [self.addressee],
            "post": [self.post],
            "speaker": [self.speaker],
            "text" if self.post is None else "response": [self.text],
        }
        named = {
            role: "+".join(header[at] for at in found if at is not None) for role, found in roles.items()
        }
        listed = ", ".join(f"{role} = {name}" for role, name in named.items() if name)
        return f"table of {'turns' if self.post is None else 'pairs'} ({listed})"


def plain(name: str) -> str:
    """A column's name without case, punctuation or plural."""
    return re.sub("ies$", "y", re.sub(r"[\W_]", "", fold(name))).removesuffix("s")


def roles_named(cells: list[str], settings: DataSettings) -> int:
    names = {plain(cell) for cell in cells} - {""}
    return sum(bool(names & {*USUAL[role], plain(_flagged(role, settings) or "")}) for role in USUAL)


def holds_speech(cells: list[str], settings: DataSettings) -> bool:
    flagged = {plain(name) for name in (settings.text_column, settings.response_column) if name}
    return any(plain(cell) in USUAL["text"] | USUAL["response"] | flagged for cell in cells)


def _flagged(role: str, settings: DataSettings) -> str | None:
    name: str | None = getattr(settings, f"{role}_column")
    return name


class ColumnFinder:
    """A flag settles a role. Otherwise exactly one column may have a usual name for it."""

    def __init__(self, source: Source, grid: Grid) -> None:
        self.source, self.grid, self.settings = source, grid, source.settings
        self.flagged = {
            role: self._named(name, role) for role in USUAL if (name := _flagged(role, self.settings))
        }
        wanted = {fold(name) for name in self.settings.attributes}
        self.attributes = [at for at, name in enumerate(grid.header) if fold(name) in wanted]

    def find(self) -> Columns:
        pairs = self._holds_pairs()
        columns = Columns(
            text=self._required("response" if pairs else "text"),
            speaker=self._single("speaker"),
            conversation=self._settled("conversation"),
            post=self._required("post") if pairs else None,
            addressee=self._single("addressee") if pairs else None,
            attributes=self.attributes,
        )
        if not pairs:
            self._refuse_overlooked(columns)
        return columns

    def _named(self, name: str, role: str) -> list[int]:
        found = [at for at, column in enumerate(self.grid.header) if fold(column) == fold(name)]
        if len(found) > 1:
            raise PersonaError(f"{self.source.path} has {len(found)} columns called {name!r}. Rename one.")
        if found or fold(name) == NONE:
            return found
        if role == "conversation" and "+" in name:
            return [at for part in name.split("+") for at in self._named(part, role)]
        raise PersonaError(f"{self.source.path} has no column {name!r} (--{role}-column). {self._listing()}")

    def _candidates(self, role: str) -> list[int]:
        if role in self.flagged:
            return self.flagged[role]
        taken = {at for found in self.flagged.values() for at in found}
        found = [
            at for at, name in enumerate(self.grid.header) if plain(name) in USUAL[role] and at not in taken
        ]
        return [at for at in found if at not in self.attributes] or found

    def _settled(self, role: str) -> list[int]:
        found = self._candidates(role)
        if len(found) > 1 and role not in self.flagged:
            joined = ", or join several with +" if role == "conversation" else ""
            raise PersonaError(
                f"In {self.source.path}, the {role} could be column {self._either(found)}. "
                f"Choose one with --{role}-column{joined}."
            )
        return found

    def _single(self, role: str) -> int | None:
        return next(iter(self._settled(role)), None)

    def _required(self, role: str) -> int:
        if (found := self._single(role)) is None:
            other = " If it describes speakers, pass it with --speakers." if role == "text" else ""
            raise PersonaError(
                f"{self.source.path} has no {role} column. {self._listing()} "
                f"Name it with --{role}-column, or add a header row.{other}"
            )
        return found

    def _holds_pairs(self) -> bool:
        pairs, turns = bool(self.flagged.keys() & {"post", "response"}), "text" in self.flagged
        if pairs and turns:
            raise PersonaError("Pass --text-column for turns or --post-column for pairs, not both.")
        if pairs or turns:
            return pairs
        text, response = self._candidates("text"), self._candidates("response")
        if text and response:
            raise PersonaError(
                f"In {self.source.path}, the replies could be in column {self._either(text + response)}. "
                "Pass --text-column if each row is a turn, or --post-column if it is a post and its response."
            )
        return bool(response)

    def _refuse_overlooked(self, columns: Columns) -> None:
        """A table may lack conversations, but must not lose them to a column with an unusual name."""
        if columns.conversation or "conversation" in self.flagged:
            return
        used = {columns.text, columns.speaker, *columns.attributes}
        if likely := [at for at in range(len(self.grid.header)) if at not in used and self._groups_rows(at)]:
            raise PersonaError(
                f"In {self.source.path}, column {self._either(likely)} may tell conversations apart. Name it "
                f"with --conversation-column, or give that flag `{NONE}` if the file is one conversation."
            )

    def _groups_rows(self, at: int) -> bool:
        values = [cells[at].strip() for cells in self.grid.sample if cells[at].strip()]
        runs = [value for value, _ in groupby(values)]
        varies = len(runs) > 1 or len(values) > SAMPLE_ROWS / 2
        return varies and len(runs) == len(set(runs)) <= len(values) / 2

    def _either(self, positions: list[int]) -> str:
        return " or ".join(repr(self.grid.header[at][:40]) for at in positions[:LISTED])

    def _listing(self) -> str:
        return f"Its columns are {', '.join(repr(name[:40]) for name in self.grid.header[:LISTED])}."
