"""What every reader takes and gives: a source, and the turns of its conversations."""

import gzip
import io
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from model_core.errors import PersonaError
from training.settings.data import DataSettings

Attributes = tuple[tuple[str, str], ...]
File = Path | zipfile.Path
Times = NDArray[np.float64]

NOBODY = -1
PREVIOUS = -2
PLACES_KEPT = 5


def suffix_of(path: File) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def folder_of(path: File) -> File:
    return path.absolute().parent if isinstance(path, Path) else cast(zipfile.Path, path.parent)


@contextmanager
def open_bytes(path: File) -> Iterator[IO[bytes]]:
    """A file on disk or in a zip file."""
    if isinstance(path, Path):
        with path.open("rb") as file:
            yield file
        return
    try:
        with path.root.open(path.at) as member:
            yield member
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:  # the last: a password, or a rare method
        raise PersonaError(f"{path} cannot be unpacked ({error}). Unzip it and pass the folder.") from None


class Turn(NamedTuple):
    """One thing said. Turns with equal `conversation` in one source belong together, adjacent or not."""

    conversation: Hashable
    line: int
    speaker: str
    text: str | None
    """None marks a turn that the reader has dropped: no pair is made across it."""
    attributes: Attributes = ()
    answers: int = PREVIOUS
    """PREVIOUS (in its conversation), NOBODY, or the position of a turn among those of its source."""
    learned: bool = True
    """False for a turn that is only context: it can be a post, but never a reply."""


@dataclass
class Dropped:
    """How many rows were left out for each reason, and where the first few are."""

    counts: Counter[str] = field(default_factory=Counter)
    places: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def add(self, reason: str, place: str) -> None:
        self.counts[reason] += 1
        if len(self.places[reason]) < PLACES_KEPT:
            self.places[reason].append(place)


@dataclass
class Source:
    """One file that is being read, or a folder that holds the parts of one chat."""

    path: File
    settings: DataSettings
    dropped: Dropped = field(default_factory=Dropped)
    unit: str = "line"
    """What a turn's `line` counts in this file."""
    reading: str = ""
    """How the file was understood, for `persona inspect`."""
    text_personas: bool = False
    """The model is a backbone. A turn's attribute named `description` is then free text about its speaker."""
    applied: set[str] = field(default_factory=set)
    """The settings that its reader took into account. One that no reader did is an error."""
    warnings: list[str] = field(default_factory=list)
    lone_turns_are_usual: bool = False
    """In chats and forums many posts go unanswered. Elsewhere that points to a wrong conversation column."""
    times: Times | None = None
    """Set by a reader whose turns may be out of order: each then answers the one before it in time."""

    @property
    def suffix(self) -> str:
        return suffix_of(self.path)

    def place(self, line: int) -> str:
        return f"{self.path}, {self.unit} {line}"

    def drop(self, reason: str, line: int) -> None:
        self.dropped.add(reason, self.place(line))

    def warn(self, finding: str) -> None:
        if (warning := f"{self.path}: {finding}") not in self.warnings:
            self.warnings.append(warning)

    def malformed(self, line: int, problem: str) -> None:
        if not self.settings.skip_malformed:
            raise PersonaError(f"{self.place(line)}: {problem}. Fix it, or pass --skip-malformed.")
        self.drop("malformed row", line)

    def lines(self) -> Iterator[str]:
        """The file's lines, each with its end, whatever that was, as a line feed."""
        encoding = self.settings.encoding
        self.applied.add("encoding")
        zipped = self.path.name.lower().endswith(".gz")
        try:
            with (
                open_bytes(self.path) as raw,
                gzip.open(raw, "rt", encoding=encoding)
                if zipped
                else io.TextIOWrapper(raw, encoding) as file,
            ):
                if "\0" in (first := file.readline()):  # UTF-16 or a binary file can be valid UTF-8
                    raise UnicodeError
                for line in chain([first], file):
                    # Files joined by `cat` have byte-order marks past the first line too.
                    yield line.removeprefix("\ufeff")
        except UnicodeError:
            raise PersonaError(
                f"{self.path} is not {encoding} text. Save it as UTF-8, or name its encoding with "
                "--encoding, such as cp1252, utf-16 or shift_jis."
            ) from None
        except LookupError:
            raise PersonaError(f"Unknown --encoding {encoding!r}. Try cp1252, utf-16 or shift_jis.") from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise PersonaError(f"{self.path} is not a whole gzip file ({error}). Copy it again.") from None
