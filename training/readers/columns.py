"""Which column of a table holds what."""

from collections.abc import Sequence
from dataclasses import dataclass

from model_core.errors import PersonaError
from model_core.personas import fold
from training.readers.grids import NESTED, Grid
from training.readers.names import NONE, SYSTEM, USUAL, ends_as, flagged, plain
from training.readers.source import Source
from training.readers.times import is_dated
from training.readers.values import like_names, like_speech, mostly

LISTED = 20
JOINABLE = ("conversation", "post", "time")
SPOKEN = ("text", "post", "response")
BOTH_LAYOUTS = (
    "Pass --text-column if each row is a turn, or --post-column and --response-column if it is a pair."
)


@dataclass(frozen=True)
class Columns:
    """Positions in the header. A table of pairs has a `post`, and its `text` is the response."""

    text: int
    speaker: int | None
    conversation: list[int]
    post: list[int]
    addressee: int | None
    time: list[int]
    description: int | None
    attributes: list[int]

    @property
    def used(self) -> set[int]:
        single = {self.text, self.speaker, self.addressee, self.description}
        return {at for at in single if at is not None}.union(
            self.conversation, self.post, self.time, self.attributes
        )

    def describe(self, header: list[str]) -> str:
        roles: dict[str, Sequence[int | None]] = {
            "conversation": self.conversation,
            "time": self.time,
            "addressee": [self.addressee],
            "post": self.post,
            "speaker": [self.speaker],
            "description": [self.description],
            "response" if self.post else "text": [self.text],
        }
        named = {
            role: "+".join(header[at] for at in found if at is not None) for role, found in roles.items()
        }
        listed = ", ".join(f"{role} = {name}" for role, name in named.items() if name)
        return f"table of {'pairs' if self.post else 'turns'} ({listed})"


def either(grid: Grid, positions: Sequence[int]) -> str:
    return " or ".join(repr(grid.header[at][:40]) for at in positions[:LISTED])


class ColumnFinder:
    """A flag settles a role. Otherwise exactly one column may have a usual name for it, or end in one."""

    def __init__(self, source: Source, grid: Grid) -> None:
        self.source, self.grid, self.settings = source, grid, source.settings
        self.flagged = {
            role: self._named(name, role) for role in USUAL if (name := flagged(role, self.settings))
        }
        wanted = {fold(name) for name in self.settings.attributes}
        self.attributes = [at for at, name in enumerate(grid.header) if fold(name) in wanted]
        taken = {at for found in self.flagged.values() for at in found}
        self.free = {at: name for at, name in enumerate(grid.header) if at not in taken}

    def find(self) -> Columns:
        pairs = self._holds_pairs()
        roles = ("post", "response", "addressee") if pairs else ("text", "time")
        self.source.applied.update(f"{role}_column" for role in (*roles, "speaker", "conversation"))
        system = [at for at, name in self.free.items() if plain(name) in SYSTEM]
        return Columns(
            text=self._required("response" if pairs else "text")[0],
            speaker=self._single("speaker"),
            conversation=self._settled("conversation"),
            post=self._post() if pairs else [],
            addressee=self._single("addressee") if pairs else None,
            time=[] if pairs else self._time(),
            description=system[0] if system and pairs and self.source.text_personas else None,
            attributes=self.attributes,
        )

    def _named(self, name: str, role: str) -> list[int]:
        found = [at for at, column in enumerate(self.grid.header) if fold(column) == fold(name)]
        if len(found) > 1:
            raise PersonaError(f"{self.source.path} has {len(found)} columns called {name!r}. Rename one.")
        if found or fold(name) == NONE:
            return found
        if role in JOINABLE and "+" in name:
            return [at for part in name.split("+") for at in self._named(part, role)]
        raise PersonaError(f"{self.source.path} has no column {name!r} (--{role}-column). {self._listing()}")

    def _usual(self, role: str) -> list[int]:
        found = [at for at, name in self.free.items() if plain(name) in USUAL[role]]
        return [at for at in found if at not in self.attributes] or found

    def _by_ending(self, role: str) -> list[int]:
        """An ending is weak evidence, so the values have to agree with it."""
        found = [at for at, name in self.free.items() if ends_as(name, role) and at not in self.attributes]
        if role in SPOKEN:
            return [at for at in found if like_speech(self.grid.values(at)) or not self.grid.values(at)]
        values = {at: self.grid.values(at) for at in found}
        if role == "conversation":
            return [at for at in found if len(self.grid.sample) == len(values[at]) > len(set(values[at]))]
        return [
            at
            for at in found
            if NESTED not in values[at] and (like_names(values[at]) or not like_speech(values[at]))
        ]

    def _candidates(self, role: str) -> list[int]:
        if role in self.flagged:
            return self.flagged[role]
        if role == "post":  # beside `context`, a `user_question` must not be passed over
            filled = filter(self.grid.values, self._by_ending(role))
            return sorted({*self._usual(role), *filled}) or self._candidates("text")
        return self._usual(role) or self._by_ending(role)

    def _settled(self, role: str) -> list[int]:
        found = self._candidates(role)
        if len(found) > 1 and role not in self.flagged:
            joined = ", or join several with +" if role in JOINABLE else ""
            raise PersonaError(
                f"In {self.source.path}, the {role} could be column {either(self.grid, found)}. "
                f"Choose one with --{role}-column{joined}."
                + (" For pairs, pass --post-column and --response-column." if role == "text" else "")
            )
        return found

    def _single(self, role: str) -> int | None:
        return next(iter(self._settled(role)), None)

    def _required(self, role: str) -> list[int]:
        if found := self._settled(role):
            return found
        fix = f"Name it with --{role}-column, or add a header row."
        if role == "text":
            fix = f"{BOTH_LAYOUTS} If it describes speakers, pass it with --speakers. It needs a header row."
        if len(self.grid.sample) == 1 and NESTED in self.grid.sample[0]:
            fix = "If the rows are in a list inside it, save that list alone."
        raise PersonaError(f"{self.source.path} has no {role} column. {self._listing()} {fix}")

    def _alpaca(self) -> list[int]:
        """An instruction, and then the input that it may have."""
        found = {plain(self.grid.header[at]): at for at in self._usual("post")}
        if (
            "post" in self.flagged
            or "instruction" not in found
            or found.keys() & {"post", "prompt", "question", "query"}
        ):
            return []
        return [found[name] for name in ("instruction", "input", "context") if name in found]

    def _post(self) -> list[int]:
        return self._alpaca() or self._required("post")

    def _time(self) -> list[int]:
        if "time" in self.flagged:
            return self.flagged["time"]
        found = {plain(self.grid.header[at]): at for at in self._usual("time")}
        dated = [at for at in found.values() if mostly(self.grid.values(at)[:20], is_dated)]
        if dated == [found.get("date")] and "time" in found:
            both = [found["date"], found["time"]]
            joined = [" ".join(cells[at] for at in both) for cells in self.grid.sample[:20]]
            return both if mostly(joined, is_dated) else dated
        return sorted(dated, key=lambda at: at == found.get("date"))[:1]

    def _holds_pairs(self) -> bool:
        pairs, turns = bool(self.flagged.keys() & {"post", "response"}), "text" in self.flagged
        if pairs and turns:
            raise PersonaError("Pass --text-column for turns or --post-column for pairs, not both.")
        if pairs or turns:
            return pairs
        text, response = self._usual("text"), self._candidates("response")
        if text and not self._usual("response"):
            response = [at for at in response if self.grid.values(at)]
        if text and response and not self._alpaca():
            raise PersonaError(
                f"In {self.source.path}, the replies could be in column "
                f"{either(self.grid, text + response)}. {BOTH_LAYOUTS}"
            )
        return bool(response)

    def _listing(self) -> str:
        return f"Its columns are {', '.join(repr(name[:40]) for name in self.grid.header[:LISTED])}."
