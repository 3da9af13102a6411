"""The tables that recipes write for `persona train`."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from model_core.storage import write_file


def write_table(file: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    file.parent.mkdir(parents=True, exist_ok=True)
    write_file(file, text.getvalue().encode())
    return file
