"""Reading a sheet of lines and its speakers table with training's readers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from model_core.backbone.character import plain_key
from model_core.errors import PersonaError
from model_core.lines.sheet import FALLBACK, Line, Sheet
from model_core.personas import fold
from training.corpus.held_back import HeldBack, screened
from training.corpus.pairing import Pairing, read_pairs
from training.readers.source import Dropped, Source
from training.readers.speakers import read_speakers
from training.settings.data import DataSettings


class Reading(NamedTuple):
    sheet: Sheet
    layouts: list[str]
    """How each file was understood."""
    warnings: list[str]


def read_sheet(paths: Sequence[Path], speakers: Path | None, data_flags: dict[str, Any]) -> Reading:
    """The speakers table is read apart from the lines: its columns describe speakers, and select nothing."""
    if speakers and not speakers.is_file():
        raise PersonaError(f"--speakers {speakers} is not a file. Check the path.")
    if speakers and (folder := next(filter(speakers.parent.samefile, filter(Path.is_dir, paths)), None)):
        raise PersonaError(
            f"{speakers} would be read as lines, since it is in {folder}. Name the sheets themselves."
        )
    settings = DataSettings(**data_flags)
    as_written = replace(settings, keep_contact_details=True)
    with read_pairs(paths, None, as_written, "seq2seq") as pairing:
        attributes = list(pairing.cast.attributes) if settings.attributes else []
        lines = _lines(pairing, attributes)
    if len(set(map(plain_key, attributes))) < len(attributes):
        raise PersonaError(
            f"Two of --attributes are the same profile key: {', '.join(attributes)}. Rename one."
        )
    held = HeldBack()
    profiles = _profiles(Source(speakers, settings, pairing.dropped), lines, held) if speakers else {}
    layouts = [f"{source.path}: {source.reading}" for source in pairing.sources]
    warnings = [*pairing.warnings, *_left_out(pairing.dropped), *filter(None, [str(held)])]
    return Reading(Sheet(lines, attributes, profiles), layouts, warnings)


def _lines(pairing: Pairing, attributes: list[str]) -> list[Line]:
    transcript, cast = pairing.transcript, pairing.cast
    cues, replies = transcript.texts(pairing.parents[pairing.replies]), transcript.texts(pairing.replies)
    spellings: dict[str, str] = {}
    lines = (
        Line(
            spellings.setdefault(fold(cast.speakers[voice]), cast.speakers[voice]),
            FALLBACK if fold(cue) == FALLBACK else cue,
            reply,
            tuple(cast.attributes[key][voice] for key in attributes),
        )
        for voice, cue, reply in zip(transcript.voice[pairing.replies].tolist(), cues, replies, strict=True)
    )
    return list(dict.fromkeys(lines))


def _profiles(table: Source, lines: list[Line], held: HeldBack) -> dict[str, dict[str, str]]:
    names = {fold(line.speaker): line.speaker for line in lines if line.speaker}
    rows = {names[folded]: dict(row) for folded, row in read_speakers(table, names.keys()).items()}
    columns = {
        key: [" ".join(row[key].split()) for row in rows.values()] for key in next(iter(rows.values()))
    }
    if not table.settings.keep_contact_details:
        columns = screened(columns, False, held)
    return {name: {key: own[at] for key, own in columns.items() if own[at]} for at, name in enumerate(rows)}


def _left_out(dropped: Dropped) -> list[str]:
    return [
        f"Left out {count:,} x {reason}, first at {dropped.places[reason][0]}."
        for reason, count in dropped.counts.most_common()
    ]
