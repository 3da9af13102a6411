"""From the dataset's JSON to scrubbed tables that `persona train` reads."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from recipes.chitchat.filters import is_about_contest, is_identifying, is_junk
from recipes.chitchat.names import NameScrubber
from recipes.chitchat.rows import pack_rows, split_sentences
from recipes.chitchat.style import TRAITS, label_speakers
from recipes.files import write_table

MAX_REPEATS = 3  # of one message by one speaker in one conversation; the rest is pasting for points
PSEUDONYMS = "Alder Birch Cedar Elm Fir Larch Maple Oak Pine Poplar Spruce Yew".split()  # noqa: SIM905


class Row(NamedTuple):
    conversation: str
    speaker: str
    text: str


def write_corpus(dataset: Mapping[str, Any], listed_names: Iterable[str], folder: Path) -> list[Row]:
    """Write turns.csv and speakers.csv, and return the rows of the first."""
    rows = _rename_speakers(_scrub(_messages(dataset), listed_names))
    labels = label_speakers(replies_by_speaker(rows))
    speakers = [[speaker, *(levels.get(t, "") for t in TRAITS)] for speaker, levels in sorted(labels.items())]
    write_table(folder / "turns.csv", Row._fields, rows)
    write_table(folder / "speakers.csv", ["speaker", *TRAITS], speakers)
    return rows


def replies_by_speaker(rows: Sequence[Row]) -> dict[str, list[str]]:
    """The rows that a model learns to say: those that follow someone else's."""
    replies: dict[str, list[str]] = {row.speaker: [] for row in rows}
    for before, row in pairwise(rows):
        if before.conversation == row.conversation and before.speaker != row.speaker:
            replies[row.speaker].append(row.text)
    return replies


def _messages(dataset: Mapping[str, Any]) -> Iterator[Row]:
    for number, conversation in enumerate(dataset.values(), 1):
        for turn in conversation["messages"]:
            yield from (Row(f"c{number:04}", message["sender"], message["text"]) for message in turn)


def _scrub(messages: Iterable[Row], listed_names: Iterable[str]) -> list[Row]:
    usable = list(_usable_sentences(messages))
    names = NameScrubber(((m.speaker, s) for m, sentences in usable for s in sentences), listed_names)
    return [
        message._replace(text=text)
        for message, sentences in usable
        for text in pack_rows(filter(None, map(names.scrub, sentences)))
    ]


def _usable_sentences(messages: Iterable[Row]) -> Iterator[tuple[Row, list[str]]]:
    said = Counter[Row]()
    for message in messages:
        said[message] += 1
        sentences = split_sentences(message.text)
        # An address can span what look like two sentences, so it costs the whole message.
        if said[message] <= MAX_REPEATS and not is_identifying(" ".join(sentences)):
            yield message, [s for s in sentences if not is_junk(s) and not is_about_contest(s)]


def _rename_speakers(rows: Sequence[Row]) -> list[Row]:
    replies = replies_by_speaker(rows)
    ranked = sorted(replies, key=lambda speaker: -len(replies[speaker]))
    ids = {speaker: f"s{rank:04}" for rank, speaker in enumerate(ranked, 1)}
    ids.update(zip(ranked, PSEUDONYMS, strict=False))
    return [row._replace(speaker=ids[row.speaker]) for row in rows]
