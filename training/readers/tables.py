"""Tables with a row for each turn, or for each post and its response."""

from collections.abc import Hashable, Iterator
from unicodedata import normalize

from training.data_settings import DataSettings
from training.readers.columns import ColumnFinder, Columns, holds_speech, roles_named
from training.readers.grids import Grid, open_grid
from training.readers.source import NOBODY, Source, Turn


def speech_score(cells: list[str], settings: DataSettings) -> int:
    """How well a row would do as the header of a table of turns or pairs."""
    named = roles_named(cells, settings)
    return named if named > 1 or holds_speech(cells, settings) else 0


def read_table(source: Source) -> Iterator[Turn]:
    grid = open_grid(source, lambda cells: speech_score(cells, source.settings), source.settings.sheet)
    columns = ColumnFinder(source, grid).find()
    source.reading = columns.describe(grid.header)
    attributes = [(grid.header[at], at) for at in columns.attributes]
    for key, line, cells in _keyed_rows(source, grid, columns):
        if cells is None:
            yield Turn(key, line, "", None)
            continue
        text = cells[columns.text]
        if columns.post is not None:
            if not text.strip() or not cells[columns.post].strip():
                source.drop("empty text", line)
                continue
            key = key if columns.conversation else line
            addressee = "" if columns.addressee is None else cells[columns.addressee]
            yield Turn(key, line, addressee, cells[columns.post], answers=NOBODY)
        speaker = "" if columns.speaker is None else cells[columns.speaker]
        yield Turn(key, line, speaker, text, tuple([(name, cells[at]) for name, at in attributes]))


def _keyed_rows(
    source: Source, grid: Grid, columns: Columns
) -> Iterator[tuple[Hashable, int, list[str] | None]]:
    """Each row with its conversation. A malformed row is taken to interrupt the conversation above it."""
    key = part = ""
    header = [name.casefold() for name in grid.header]
    for line, cells in grid.rows:
        if cells is None:
            yield key, line, None
        elif cells[columns.text].strip().casefold() == header[columns.text] and _repeats(cells, header):
            source.drop("repeated header", line)
            part = f"\0{line}"  # another file starts here, with ids of its own
        elif any(ids := [cells[at].strip() for at in columns.conversation]) or not ids:
            key = normalize("NFKC", "\0".join(ids)) + part
            yield key, line, cells
        else:
            source.malformed(line, f"the {grid.header[columns.conversation[0]]!r} cell is empty")
            yield key, line, None


def _repeats(cells: list[str], header: list[str]) -> bool:
    return all(cell.strip().casefold() == name for cell, name in zip(cells, header, strict=False))
