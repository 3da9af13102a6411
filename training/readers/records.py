"""The objects in a JSON, JSON Lines or Parquet file."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from model_core.errors import PersonaError
from model_core.personas import fold
from training.readers.source import Dropped, Source, open_bytes

Record = dict[str, Any]

RECORDS = (".json", ".jsonl", ".ndjson", ".parquet")
PARQUET_ROWS = 20_000
BETWEEN = re.compile(r"[\s,]*")
SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
DECODER = json.JSONDecoder()

_folded = lru_cache(maxsize=1024)(fold)


class NotText(PersonaError):
    """A list or an object stands where text belongs."""


def read_records(source: Source, lists_as: str | None = None) -> Iterator[tuple[int, Record | None]]:
    """Each object with its line, and its keys folded. None stands for a malformed one that was skipped.

    With `lists_as`, a list counts as an object that has it under that key.
    """
    for line, value in _parquet(source) if source.suffix == ".parquet" else _json(source):
        if isinstance(value, dict):
            yield line, with_folded_keys(value)
        elif lists_as and isinstance(value, list):
            yield line, {lists_as: value}
        else:
            source.malformed(
                line, str(value) if isinstance(value, ValueError) else "this is not a JSON object"
            )
            yield line, None


def first_record(source: Source, lists_as: str | None = None) -> Record:
    """The first object that is not empty. Malformed ones are left for the file's reader to report."""
    lenient = replace(source, settings=replace(source.settings, skip_malformed=True), dropped=Dropped())
    return next((record for _, record in read_records(lenient, lists_as) if record), {})


def with_folded_keys(value: object) -> Record:
    """An object's entries under folded keys; none for anything else."""
    return {_folded(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def first_of(record: Record, *keys: str) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)


def field_of(record: Record, name: str) -> Any:
    """The value under a folded key, or under a path such as `author.name`."""
    if name in record or "." not in name:
        return record.get(name)
    outer, _, inner = name.partition(".")
    return field_of(with_folded_keys(record.get(outer)), inner)


def field_names(record: Record, depth: int = 3) -> Iterator[str]:
    """The keys of a record, with a path for each field of an object in it."""
    for key, value in record.items():
        if isinstance(value, dict) and depth:
            yield from (f"{key}.{inner}" for inner in field_names(with_folded_keys(value), depth - 1))
        else:
            yield key


def objects_in(value: object, most: int | None = None) -> list[Record]:
    """The objects of a list, with their keys folded; none for anything else."""
    items = value[:most] if isinstance(value, list) else []
    return [with_folded_keys(item) for item in items if isinstance(item, dict)]


def as_text(value: object) -> str:
    """A value as a spreadsheet shows it."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        raise NotText(f"{'a list' if isinstance(value, list) else 'an object'} stands where text belongs")
    if value is None or value != value:  # NaN is how pandas writes an empty cell
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _json(source: Source) -> Iterator[tuple[int, object]]:
    lines = ((number, line) for number, line in enumerate(source.lines(), 1) if not line.isspace() and line)
    head = list(islice(lines, 2))
    if head and _is_document([line.strip() for _, line in head]):
        yield from _document(source)
        return
    for number, line in chain(head, lines):
        try:
            yield number, _whole_characters(json.loads(line), line)
        except (ValueError, RecursionError) as error:
            yield number, ValueError(_invalid(error))


def _is_document(head: list[str]) -> bool:
    """Whether a file that starts with these lines is one JSON value, and not one on each line."""
    if head[0].startswith("["):
        return not (len(head) > 1 and head[0].endswith("]") and head[1].startswith("["))
    return head[0].endswith(("{", "[", ","))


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
        if isinstance(source.path, Path):
            table = polars.scan_parquet(source.path, glob=False)
        else:
            with open_bytes(source.path) as file:
                table = polars.scan_parquet(file.read())
        for start in range(0, table.select(polars.len()).collect().item(), PARQUET_ROWS):
            yield from enumerate(table.slice(start, PARQUET_ROWS).collect().iter_rows(named=True), start + 1)
    except polars.exceptions.PolarsError:
        raise PersonaError(f"{source.path} is not a readable Parquet file. Copy or write it again.") from None
