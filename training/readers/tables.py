"""Tables with a row for each turn, or for each post and its response."""

import re
from collections.abc import Callable, Hashable, Iterator
from itertools import pairwise
from unicodedata import normalize

import numpy as np

from model_core.errors import PersonaError
from model_core.personas import DESCRIPTION
from training.readers.columns import ColumnFinder, Columns, either
from training.readers.grids import Grid, open_grid, require_text
from training.readers.names import NONE, speech_score
from training.readers.questions import Questions
from training.readers.source import NOBODY, Source, Turn
from training.readers.speech import named_speech, without_directions
from training.readers.times import Clock, disorder
from training.readers.values import mostly

KeyedRow = tuple[Hashable, int, list[str] | None]
"""A row's conversation, line and cells."""
STARRED = re.compile(r"\*[a-z][^*]*\*")


def open_table(source: Source) -> Grid:
    return open_grid(source, lambda cells: speech_score(cells, source.settings), source.settings.sheet)


def read_table(source: Source) -> Iterator[Turn]:
    grid = open_table(source)
    columns = ColumnFinder(source, grid).find()
    source.reading = columns.describe(grid.header)
    source.applied.add("directions")
    require_text(source, grid, columns.used)
    questions, names_in_text = Questions(source, grid, columns), _has_names_in_text(source, grid, columns)
    questions.ask(names_in_text)
    rows = _keyed_rows(source, grid, columns, questions.restart_check())
    if columns.time:
        rows = _timed(source, grid, columns, rows)
    turns = _turns(source, grid, columns, rows)
    if names_in_text:
        source.reading += ", with names in the text"
        return map(_with_name_from_text, turns)
    return turns


def _turns(source: Source, grid: Grid, columns: Columns, rows: Iterator[KeyedRow]) -> Iterator[Turn]:
    attributes = [(grid.header[at], at) for at in columns.attributes]
    if columns.description is not None:
        attributes.append((DESCRIPTION, columns.description))
    for key, line, cells in rows:
        if cells is None:
            yield Turn(key, line, "", None)
            continue
        text: str | None = cells[columns.text]
        if text and ("[" in text or "(" in text or "*" in text):
            text = _spoken(source, text, line, alone_is_kept=bool(columns.post))
        if columns.post:
            post = " ".join([cells[at] for at in columns.post])
            if source.settings.directions == "remove":
                post = without_directions(post)
            if text is None:
                continue
            if not text.strip() or not post.strip():
                source.drop("empty text", line)
                continue
            key = key if columns.conversation else line
            addressee = "" if columns.addressee is None else cells[columns.addressee]
            yield Turn(key, line, addressee, post, (), NOBODY, False)
        speaker = "" if columns.speaker is None else cells[columns.speaker]
        yield Turn(
            key,
            line,
            speaker,
            text,
            tuple([(name, cells[at]) for name, at in attributes]) if attributes else (),
        )


def _spoken(source: Source, text: str, line: int, alone_is_kept: bool) -> str | None:
    """Brackets in a cell may be speech, so by default only a turn that has nothing else is dropped."""
    starred = STARRED.fullmatch(text.strip())
    choice, bracketed = source.settings.directions, starred or text.lstrip().startswith(("[", "("))
    if choice == "keep" or not (choice or bracketed or "[" in text):
        return text
    rest = "" if starred else without_directions(text) if choice or bracketed else text
    if not rest.strip(" \n.") and any(map(str.isalpha, text)) and (choice or not alone_is_kept):
        source.drop("stage direction", line)
        return None
    if not choice:
        source.warn(
            "text in brackets is learned as speech. If it is stage directions, pass --directions remove."
        )
    return rest if choice else text


def _has_names_in_text(source: Source, grid: Grid, columns: Columns) -> bool:
    if columns.post or columns.speaker is not None or source.settings.speaker_column:
        return False
    values = grid.values(columns.text)
    names = [found[0] for found in map(named_speech, values) if found]
    return 1 < len(set(names)) < len(names) and mostly(values, named_speech)


def _with_name_from_text(turn: Turn) -> Turn:
    found = named_speech(" ".join((turn.text or "").split()))
    return turn._replace(speaker=found[0], text=found[1]) if found else turn


def _keyed_rows(
    source: Source, grid: Grid, columns: Columns, check: Callable[[Hashable, list[str]], None] | None
) -> Iterator[KeyedRow]:
    """A malformed row is taken to interrupt the conversation above it."""
    key = part = ""
    header = [name.casefold() for name in grid.header]
    given_once = [at for at in columns.conversation if _is_given_once(grid, at)]
    gaps_divide = not (columns.conversation or columns.post or columns.time or grid.double_spaced)
    gaps_divide = gaps_divide and not source.settings.conversation_column
    above: list[str] = []
    ids_above, gap = None, False
    for line, cells in grid.all_rows:
        if cells is None:
            yield key, line, None
        elif not cells:
            gap = gaps_divide and bool(above)
        elif cells[columns.text].strip().casefold() == header[columns.text] and _repeats(cells, header):
            source.drop("repeated header", line)
            part, ids_above = f"\0{line}", None  # another file starts here, with ids of its own
        else:
            if gap:
                part, ids_above, gap = f"\0{line}", None, False
                source.warn(
                    f"an empty row starts a new conversation. To read on, pass --conversation-column {NONE}."
                )
            for at in given_once:
                cells[at] = cells[at].strip() or (above[at] if above else "")
            ids, above = [cells[at].strip() for at in columns.conversation], cells
            if ids != ids_above:
                if ids and not any(ids):
                    source.malformed(line, f"the {grid.header[columns.conversation[0]]!r} cell is empty")
                    yield key, line, None
                    continue
                key, ids_above = normalize("NFKC", "\0".join(ids)) + part, ids
            if check:
                check(key, cells)
            yield key, line, cells


def _is_given_once(grid: Grid, at: int) -> bool:
    """Whether an id stands only in its conversation's first row, as when merged cells are saved as CSV."""
    ids = [cells[at].strip() for cells in grid.sample]
    repeated = any(one and one == other for one, other in pairwise(ids))
    return "" in ids and bool(ids[0]) and not repeated


def _repeats(cells: list[str], header: list[str]) -> bool:
    return all(cell.strip().casefold() == name for cell, name in zip(cells, header, strict=False))


def _timed(source: Source, grid: Grid, columns: Columns, rows: Iterator[KeyedRow]) -> Iterator[KeyedRow]:
    """Pass the rows on, and give the source their times. A row without one stays beside the row above."""
    clock, decline = Clock(), f"--time-column {NONE} keeps the rows' order"
    for key, line, cells in rows:
        written = " ".join([cells[at] for at in columns.time]).strip() if cells else ""
        if not clock.add(written) and written:
            source.malformed(line, f"{written[:40]!r} is not a time ({decline})")
            cells = None
        yield key, line, cells
    readings = clock.readings()
    orders = [np.argsort(times, kind="stable") for times in readings]
    if not readings or (disorder(readings[0]) and not np.array_equal(orders[0], orders[-1])):
        raise PersonaError(
            f"In {source.path}, column {either(grid, columns.time[:1])} does not show whether the day or the "
            f"month comes first. Write dates as 2024-03-14; {decline}."
        )
    source.times = readings[0]
