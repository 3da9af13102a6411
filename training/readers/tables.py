"""Tables of turns."""

import csv
from collections.abc import Iterator

from training.readers.source import Attributes, Source, Turn


def read_table(source: Source) -> Iterator[Turn]:
    rows = csv.reader(source.lines())
    next(rows)
    for conversation, speaker, text in rows:
        yield Turn(conversation, rows.line_num, speaker, text)


def read_speakers(source: Source) -> dict[str, Attributes]:
    from model_core.personas import fold

    rows = csv.reader(source.lines())
    keys = next(rows)[1:]
    return {fold(row[0]): tuple(zip(keys, row[1:], strict=True)) for row in rows}
