"""The rows of CSV and TSV text."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator

Row = tuple[int, list[str] | None]
"""A line number and its cells: None if the row's quotes do not add up."""

DELIMITERS = ",\t;|"


def delimited_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """Lines that a stray quote swallowed are read again, so one bad row costs one row."""
    numbered = enumerate(lines, 1)
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def take() -> tuple[int, str] | None:
        return again.popleft() if again else next(numbered, None)

    def record(first: str) -> Iterator[str]:
        yield first
        while entry := take():
            taken.append(entry)
            yield entry[1]

    while entry := take():
        number, line = entry
        if '"' not in line:
            yield number, line.split(delimiter)
            continue
        taken.clear()
        cells = _quoted(record(line), delimiter)
        if cells is None or any(_starts_a_row(later, cells, delimiter) for _, later in taken):
            again.extendleft(reversed(taken))
            # Many programs write TSV with no quoting at all: there a quote is just text.
            cells = line.split(delimiter) if delimiter == "\t" else None
        yield number, cells


def _quoted(lines: Iterator[str], delimiter: str) -> list[str] | None:
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return None


def _starts_a_row(line: str, cells: list[str], delimiter: str) -> bool:
    """Whether a line inside a quoted cell is more likely a row, caught between two stray quotes."""
    if line.count(delimiter) < max(1, len(cells) - 1):
        return False
    return delimiter == "\t" or line.startswith(cells[0] + delimiter)
