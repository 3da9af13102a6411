"""Chats that an app splits over the files of a folder."""

import re
from dataclasses import replace

from training.readers.records import Record, read_records
from training.readers.source import File, Source

SLACK_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
MESSENGER_PART = re.compile(r"message(_\d+)?\.json")


def parts_of(path: File, pattern: re.Pattern[str]) -> list[File]:
    """A file itself, or the files of a folder with such names, in the order of their numbers."""
    if not path.is_dir():
        return [path]
    parts: list[File] = [file for file in path.iterdir() if pattern.fullmatch(file.name)]
    return sorted(parts, key=lambda file: (len(file.name), file.name))


def records_of(source: Source, parts: list[File]) -> list[Record]:
    """The objects in all parts. From here on, places in the source count its messages, oldest first."""
    records = [record for part in parts for _, record in read_records(replace(source, path=part)) if record]
    source.unit = "message"
    return records
