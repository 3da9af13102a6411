"""Which files some paths mean, and which reader each one needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from model_core.errors import PersonaError
from training.data_settings import Format
from training.readers.convai2 import is_convai2, read_convai2
from training.readers.convokit import UTTERANCES, is_utterance, read_convokit
from training.readers.grids import HEADER_WITHIN, header_score
from training.readers.messages import holds_messages, read_messages
from training.readers.personaldialog import is_dialog, read_personaldialog
from training.readers.records import RECORDS, read_records
from training.readers.scripts import read_script
from training.readers.source import Dropped, Source, Turn, suffix_of
from training.readers.tables import read_table, speech_score
from training.readers.workbooks import WORKBOOKS

TABLES = (".csv", ".tsv", *WORKBOOKS)
SUFFIXES = (*TABLES, *RECORDS, ".txt")
NOT_DATA = (".", "~$", "readme", "license", "licence")
READERS: dict[Format, Callable[[Source], Iterator[Turn]]] = {
    "table": read_table,
    "messages": read_messages,
    "convokit": read_convokit,
    "personaldialog": read_personaldialog,
    "convai2": read_convai2,
    "script": read_script,
}


def data_files(paths: Sequence[Path], speakers: Path | None) -> list[Path]:
    """Each file once. A folder means the data files directly inside it, apart from the speakers table."""
    if speakers and not speakers.is_file():
        raise PersonaError(f"--speakers {speakers} is not a file. Check the path.")
    files = {file.resolve(): file for path in paths for file in _files_at(path)}
    if speakers and len(files) > 1 and suffix_of(speakers) not in WORKBOOKS:
        files.pop(speakers.resolve(), None)
    return list(files.values())


def _files_at(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise PersonaError(
            f"{path} {'is not a regular file' if path.exists() else 'does not exist'}. Check the path."
        )
    if (path / UTTERANCES).is_file():
        return [path / UTTERANCES]
    files = [
        file
        for file in sorted(path.iterdir())
        if file.is_file() and suffix_of(file) in SUFFIXES and not file.name.lower().startswith(NOT_DATA)
    ]
    if not files:
        raise PersonaError(f"The folder {path} has no data files ({', '.join(SUFFIXES)}). Name the files.")
    return files


def read_turns(source: Source) -> Iterator[Turn]:
    chosen = source.settings.format
    return READERS[_recognise(source) if chosen == "auto" else chosen](source)


def _recognise(source: Source) -> Format:
    if source.suffix in TABLES:
        return "table"
    if source.suffix in RECORDS:
        records = (record for _, record in read_records(replace(source, dropped=Dropped())) if record)
        first = next(records, {})
        if is_dialog(first):
            return "personaldialog"
        return "messages" if holds_messages(first) else "convokit" if is_utterance(first) else "table"
    if header_score(source, lambda cells: speech_score(cells, source.settings)) > 1:
        return "table"
    return "convai2" if any(map(is_convai2, islice(source.lines(), HEADER_WITHIN))) else "script"
