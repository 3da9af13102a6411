"""A header and rows of text, whatever kind of file holds the table."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, compress, islice, pairwise

from model_core.errors import PersonaError, valid_ones
from model_core.personas import fold
from training.readers.delimited import DELIMITERS, Row, delimited_rows
from training.readers.names import NONE
from training.readers.records import RECORDS, as_text, field_names, field_of, read_records
from training.readers.source import Source
from training.readers.workbooks import WORKBOOKS, sheets

Score = Callable[[list[str]], int]
"""How many of the expected columns a row names."""

HEADER_WITHIN = 30
SAMPLE_ROWS = 1000
NESTED = "\0nested"
"""The cell of a list or an object."""
MARKDOWN_RULE = re.compile(r"\s*(:?-{3,}:?\s*)+")


@dataclass
class Grid:
    header: list[str]
    sample: list[list[str]]
    """The first whole rows."""
    all_rows: Iterator[Row]
    """As `rows`, with the empty ones too, which have no cells."""
    double_spaced: bool = False

    @property
    def rows(self) -> Iterator[Row]:
        """Rows as wide as the header. Cells of None mark a malformed row that was skipped."""
        return (row for row in self.all_rows if row[1] != [])

    def values(self, at: int) -> list[str]:
        """The filled cells of one column of the sample."""
        return [value for cells in self.sample if (value := cells[at].strip())]


def open_grid(source: Source, score: Score, sheet: str | None = None) -> Grid:
    if source.suffix in RECORDS:
        header, rows = _from_records(source)
    else:
        candidate = _sheet(source, score, sheet) if source.suffix in WORKBOOKS else _delimited(source, score)
        header, rows = _below_header(source, candidate, score)
    if not header:
        raise PersonaError(f"{source.path} is empty.")
    if marker := source.settings.na_value:
        source.applied.add("na_value")
        rows = rows if marker == NONE else _emptied(rows, marker)
    head = list(islice(rows, SAMPLE_ROWS))
    filled = [cells is None or bool("".join(cells).strip()) for _, cells in head]
    sample = [cells for _, cells in compress(head, filled) if cells and len(cells) >= len(header)]
    double_spaced = not any(map(all, pairwise(filled)))
    return Grid(header, sample, _checked(source, chain(head, rows), len(header)), double_spaced)


def require_text(source: Source, grid: Grid, columns: Iterable[int]) -> None:
    """From here on, a row with a list or an object in one of these columns is malformed."""

    def checked(rows: Iterator[Row], columns: list[int]) -> Iterator[Row]:
        for line, cells in rows:
            if cells and (nested := [grid.header[at] for at in columns if cells[at] == NESTED]):
                source.malformed(line, f"{nested[0]!r} is a list or an object, where text belongs")
                cells = None
            yield line, cells

    if source.suffix in RECORDS:
        grid.all_rows = checked(grid.all_rows, list(columns))


def _emptied(rows: Iterator[Row], marker: str) -> Iterator[Row]:
    for line, cells in rows:
        yield line, cells and ["" if cell.strip() == marker else cell for cell in cells]


def header_score(source: Source, score: Score) -> int:
    """The score of the likeliest header of a text file."""
    return _find_header(list(islice(_delimited(source, score), HEADER_WITHIN)), score)[0]


def _delimited(source: Source, score: Score) -> Iterator[Row]:
    lines = source.lines()
    head = list(islice(lines, HEADER_WITHIN))
    delimiter = max(DELIMITERS, key=lambda mark: _find_header(list(delimited_rows(head, mark)), score)[:2])
    return delimited_rows(chain(head, lines), delimiter)


def _sheet(source: Source, score: Score, wanted: str | None) -> Iterator[Row]:
    book = sheets(source)
    if wanted:
        source.applied.add("sheet")
        for name, rows in book.items():
            if fold(name) == fold(wanted):
                return rows
        raise PersonaError(f"{source.path} has no sheet {wanted!r}. {valid_ones(wanted, book)}")
    heads = {name: list(islice(rows, HEADER_WITHIN)) for name, rows in book.items()}
    found = {name: _find_header(head, score)[:2] for name, head in heads.items()}
    if len(tables := [name for name in book if found[name][0] and found[name][1] > 1]) > 1:
        raise PersonaError(
            f"{source.path} has such a table in several sheets: {', '.join(map(repr, tables))}. "
            "Choose the conversations with --sheet, or save each sheet as a file of its own."
        )
    name = max(tables or book, key=found.__getitem__)
    return chain(heads[name], book[name])


def _find_header(head: list[Row], score: Score) -> tuple[int, int, int]:
    """The score, width and position of the first row that names columns, or else that has several cells.

    A later row takes its place only by being wider, as a header is wider than a title.
    """
    best, widest = (0, 0, 0), 0
    for position, (_, cells) in enumerate(head):
        width = sum(bool(cell.strip()) for cell in cells or ())
        points = score(cells or [])
        if points == 1 and width <= widest:
            points = 0  # somebody said "text", in a table whose header has other names
        widest = max(widest, width)
        named_first = points > best[0] == 0
        if named_first or (points >= best[0] and width > best[1] and (points or best[1] < 2)):
            best = (points, width, position)
    return best


def _below_header(source: Source, rows: Iterator[Row], score: Score) -> tuple[list[str], Iterator[Row]]:
    head = list(islice(rows, HEADER_WITHIN))
    _, width, position = _find_header(head, score)
    if not width:
        return [], rows
    for line, cells in head[:position]:
        if cells is None or "".join(cells).strip():
            source.drop("above the header", line)
    header = [" ".join(cell.split()) for cell in head[position][1] or ()]
    while not header[-1]:
        header.pop()
    under = head[position + 1 :]
    if under and MARKDOWN_RULE.fullmatch(" ".join(under[0][1] or ())):
        del under[0]
    below = chain(under, rows)
    if source.suffix in WORKBOOKS:  # there, a cell past the last column is a note, not a shifted text
        below = chain((line, cells and cells[: len(header)]) for line, cells in below)
    return header, below


def _from_records(source: Source) -> tuple[list[str], Iterator[Row]]:
    records = read_records(source)
    head = list(islice(records, SAMPLE_ROWS))
    header = list(dict.fromkeys(key for _, record in head for key in field_names(record or {})))
    rows = (
        (line, [] if record is None else [_cell(field_of(record, key)) for key in header])
        for line, record in chain(head, records)
    )
    return header, rows


def _cell(value: object) -> str:
    return (NESTED if value else "") if isinstance(value, list | dict) else as_text(value)


def _checked(source: Source, rows: Iterator[Row], width: int) -> Iterator[Row]:
    for line, cells in rows:
        if cells is None:
            source.malformed(line, 'a quote (") is not closed, or is not doubled inside a quoted cell')
        elif not cells:  # a record that has been reported already
            cells = None
        elif not "".join(cells).strip():
            cells = []
        elif len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
            hint = " (a text that holds the delimiter needs quotes around it)" if len(cells) > width else ""
            source.malformed(line, f"the row has {len(cells)} cells and the header {width}{hint}")
            cells = None
        yield line, cells
