"""The table that gives each speaker's attributes."""

from collections.abc import Set

from model_core.errors import PersonaError
from model_core.personas import fold
from training.readers.grids import NESTED, Grid, open_grid, require_text
from training.readers.names import USUAL, holds_speech, plain
from training.readers.source import Attributes, Source


def read_speakers(source: Source, speaking: Set[str]) -> dict[str, Attributes]:
    """The attributes of those in `speaking`, which holds folded names."""
    names = {*USUAL["speaker"], "id", plain(source.settings.speaker_column or "id")}

    def score(cells: list[str]) -> int:
        named = any(plain(cell) in names for cell in cells)
        return 2 if named and not holds_speech(cells, source.settings) else 0

    grid = open_grid(source, score)
    naming = [at for at, name in enumerate(grid.header) if plain(name) in names - {"role", "from", "persona"}]
    key = max(naming or range(len(grid.header)), key=lambda at: _matches(grid, at, speaking))
    # A second column of names or ids is no attribute: a profile model must not hold them.
    columns = {at: name for at, name in enumerate(grid.header) if name and at != key and at not in naming}
    if not columns or len({fold(name) for name in columns.values()}) < len(columns):
        raise PersonaError(
            f"{source.path} needs a column of speakers and a differently named column for each attribute; "
            f"its header is {grid.header[:20]}."
        )
    if wanted := {fold(name) for name in source.settings.attributes}:  # a column of lists may go unchosen
        columns = {
            at: name for at, name in columns.items() if fold(name) in wanted or NESTED not in grid.values(at)
        }
    require_text(source, grid, [key, *columns])
    table = _rows(source, grid, key, columns, speaking)
    if not table:
        raise PersonaError(
            f"No name in column {grid.header[key]!r} of {source.path} is a speaker in the conversations. "
            "Spell them alike in both, and check --speaker-column."
        )
    return table


def _matches(grid: Grid, at: int, speaking: Set[str]) -> int:
    return len({fold(cells[at]) for cells in grid.sample} & speaking)


def _rows(
    source: Source, grid: Grid, key: int, columns: dict[int, str], speaking: Set[str]
) -> dict[str, Attributes]:
    table: dict[str, Attributes] = {}
    shared: dict[Attributes, Attributes] = {}  # millions of speakers have few distinct profiles
    for line, cells in grid.rows:
        if cells is None:
            continue
        if (name := fold(cells[key])) not in speaking:
            source.drop("listed speaker who says nothing", line)
            continue
        attributes = tuple((column, cells[at]) for at, column in columns.items())
        first = table.setdefault(name, shared.setdefault(attributes, attributes))
        if first != attributes and [fold(v) for _, v in first] != [fold(v) for _, v in attributes]:
            source.malformed(line, f"{cells[key].strip()[:40]!r} is listed above with other values")
    return table
