"""The objects in a JSON, JSON Lines or Parquet file."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

from model_core.errors import PersonaError
from model_core.personas import fold
from training.readers.source import Source

Record = dict[str, Any]

RECORDS = (".json", ".jsonl", ".ndjson", ".parquet")
PARQUET_ROWS = 20_000
BETWEEN = re.compile(r"[\s,]*")
SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
DECODER = json.JSONDecoder()

_folded = lru_cache(maxsize=1024)(fold)


def read_records(source: Source) -> Iterator[tuple[int, Record | None]]:
    """Each object with its line, and its keys folded. None stands for a malformed one that was skipped."""
    for line, value in _parquet(source) if source.suffix == ".parquet" else _json(source):
        if isinstance(value, dict):
            yield line, with_folded_keys(value)
        else:
            source.malformed(
                line, str(value) if isinstance(value, ValueError) else "this is not a JSON object"
            )
            yield line, None


def with_folded_keys(value: object) -> Record:
    """An object's entries under folded keys; none for anything else."""
    return {_folded(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def first_of(record: Record, *keys: str) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def as_text(value: object) -> str:
    """A value as a spreadsheet shows it."""
    if isinstance(value, str):
        return value
    if value is None or value != value:  # NaN is how pandas writes an empty cell
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _json(source: Source) -> Iterator[tuple[int, object]]:
    lines = ((number, line) for number, line in enumerate(source.lines(), 1) if not line.isspace() and line)
    first = next(lines, None)
    if first is None:
        return
    if first[1].lstrip().startswith("[") or first[1].strip() == "{":
        yield from _document(source)
        return
    for number, line in chain([first], lines):
        try:
            yield number, _whole_characters(json.loads(line), line)
        except (ValueError, RecursionError) as error:
            yield number, ValueError(_invalid(error))


def _document(source: Source) -> Iterator[tuple[int, object]]:
    """The items of one array, or objects that span several lines, decoded one by one to know their lines."""
    text = "".join(source.lines()).rstrip()
    start, stop = len(text) - len(text.lstrip()), len(text)
    if text[start] == "[":
        if text[-1] != "]":
            raise PersonaError(f"{source.path} is not valid JSON: it does not end with ]. Was it cut short?")
        start, stop = start + 1, stop - 1
    line, counted = 1, 0
    while (gap := BETWEEN.match(text, start)) and (start := gap.end()) < stop:
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise PersonaError(
                f"{source.place(getattr(error, 'lineno', line))}: {_invalid(error)}. Fix it."
            ) from None
        yield line, _whole_characters(value, text[start:end])
        start = end


def _invalid(error: Exception) -> str:
    return f"this is not valid JSON ({getattr(error, 'msg', error)})"


def _whole_characters(value: object, written: str) -> object:
    if SURROGATE.search(written):
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            return ValueError("a \\u escape here is only half of a character")
    return value


def _parquet(source: Source) -> Iterator[tuple[int, object]]:
    import polars

    source.unit = "row"
    try:
        table = polars.scan_parquet(source.path, glob=False)
        for start in range(0, table.select(polars.len()).collect().item(), PARQUET_ROWS):
            yield from enumerate(table.slice(start, PARQUET_ROWS).collect().iter_rows(named=True), start + 1)
    except polars.exceptions.PolarsError:
        raise PersonaError(f"{source.path} is not a readable Parquet file. Copy or write it again.") from None
