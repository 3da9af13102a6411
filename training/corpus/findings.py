"""Signs that files were misread: errors where that is all but certain, and warnings where it may be."""

from collections.abc import Iterator

import numpy as np

from model_core.errors import PersonaError
from training.corpus.held_back import CONTACT_DETAILS
from training.corpus.transcript import Ints, Transcript
from training.readers.chats.timeline import BOT
from training.readers.messages import TOOL_CALL
from training.readers.scripts import NO_SPEAKER
from training.readers.source import Dropped, Source
from training.settings.data import DataSettings

ALONE = "no post or reply"
UNUSABLE = ("empty text", "text too long", "malformed row")
"""Reasons for dropping a row that was meant as speech."""
READER_SETTINGS = (
    *(
        f"{role}_column"
        for role in ("text", "speaker", "conversation", "post", "response", "addressee", "time")
    ),
    *("encoding", "sheet", "na_value", "directions", "tool_calls", "silence_minutes"),
)
FEW = 10
"""Fewer turns than this show no pattern."""
NOTABLE_SHARE = 0.2
COMPARED = 100_000


def check_settings_apply(sources: list[Source], speakers: Source | None, settings: DataSettings) -> None:
    """A setting that no reader took into account is an error. If only some did, the others are named."""
    for name in READER_SETTINGS:
        if (value := getattr(settings, name)) == getattr(DataSettings(), name):
            continue
        given = f"data.{name}" if name == "silence_minutes" else "--" + name.replace("_", "-")
        given += "" if value is True else f" {value}"
        without = [source for source in sources if name not in source.applied]
        if len(without) == len(sources) and not (speakers and name in speakers.applied):
            field = ", or check the field's name" if name.endswith("_column") else ""
            raise PersonaError(
                f"{given} applies to nothing in {sources[0].path}, which was read as: "
                f"{sources[0].reading}. Leave it out{field}."
            )
        for source in without if name.endswith("_column") else ():
            source.warn(f"{given} applies to nothing in this file.")


def check_most_is_used(transcript: Transcript, sources: list[Source], settings: DataSettings) -> None:
    counts = sources[0].dropped.counts
    alone = counts[ALONE] if counts[ALONE] >= FEW and not any(s.lone_turns_are_usual for s in sources) else 0
    unusable = sum(counts[reason] for reason in UNUSABLE)
    rows = unusable + int(np.count_nonzero((transcript.length > 0) & transcript.learned))
    if unusable + alone > settings.max_dropped * rows:
        raise PersonaError(
            f"{unusable + alone:,} of {rows:,} rows would be dropped. {_reading(sources)} Check the columns "
            f"and --format, or accept it with --set data.max_dropped=1.{_reasons(sources[0].dropped)}"
        )


def no_pairs(sources: list[Source]) -> PersonaError:
    dropped = sources[0].dropped
    fix = "Check the columns and --format."
    if dropped.counts[TOOL_CALL]:
        fix = "Pass --tool-calls to read tool calls as text."
    elif dropped.counts[CONTACT_DETAILS]:
        fix = "Pass --keep-contact-details to learn turns that hold them."
    elif dropped.counts[BOT]:
        fix = "A bot is read if --only-speaker names it."
    return PersonaError(
        "The data has no pairs: no usable turn follows another in its conversation. "
        f"{_reading(sources)} {fix}{_reasons(dropped)}"
    )


def _reading(sources: list[Source]) -> str:
    return f"{sources[0].path} was read as: {sources[0].reading}."


def _reasons(dropped: Dropped) -> str:
    return "".join(
        f"\n  dropped {count} x {reason}, first at {dropped.places[reason][0]}"
        for reason, count in dropped.counts.most_common()
    )


def suspicious(
    transcript: Transcript, sources: list[Source], replies: Ints, self_replies: int
) -> Iterator[str]:
    """What a user should look at before training."""
    for source, pairs in zip(sources, transcript.count_by_source(replies), strict=True):
        yield from source.warnings
        if not pairs and not source.lone_turns_are_usual:
            yield f"{source.path}: it gives no pairs. It was read as: {source.reading}."
    dropped = sources[0].dropped
    for reason in (*UNUSABLE, ALONE, NO_SPEAKER, BOT):
        if (count := dropped.counts[reason]) > max(1, NOTABLE_SHARE * len(replies)):
            first = dropped.places[reason][0]
            yield f"{count:,} rows are dropped ({reason}) and {len(replies):,} pairs kept. See {first}."
    if len(replies) < FEW:
        return
    if self_replies > len(replies) / 2:
        yield (
            f"In {self_replies:,} of {len(replies):,} pairs a speaker follows themself. Check the speakers, "
            "or pass --set data.self_replies=false."
        )
    compared = replies[:COMPARED]
    _, firsts, counts = np.unique(transcript.checksum[compared], return_index=True, return_counts=True)
    if counts.max() > max(FEW, NOTABLE_SHARE * len(compared)):
        [text] = transcript.texts(compared[firsts[[counts.argmax()]]])
        yield f"{counts.max() / len(compared):.0%} of the replies are {text[:60]!r}. Is that a placeholder?"
