"""Read files and pair their turns. `persona inspect` shows the result and `prepare` tokenises it."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from model_core.errors import PersonaError
from model_core.personas import Kind, Personas, fold
from training.corpus.casting import SpeakerTable, choose_personas, persona_rows, speaker_table
from training.corpus.split import shuffle_keys
from training.corpus.transcript import Ints, Transcript
from training.data_settings import DataSettings
from training.readers.formats import data_files, read_turns
from training.readers.messages import TOOL_CALL
from training.readers.source import NOBODY, Dropped, Source
from training.readers.speakers import read_speakers


@dataclass(frozen=True)
class Pairing:
    transcript: Transcript
    sources: list[Source]
    dropped: Dropped
    cast: SpeakerTable
    personas: Personas
    parents: Ints
    """For each turn, the one that it answers."""
    replies: Ints
    """For each pair, the turn that is its reply."""
    persona: Ints
    """For each pair, its row of ids."""
    keys: Ints
    """For each pair, its place in the seeded shuffle. Pairs with equal keys stay in one split."""


@contextmanager
def read_pairs(
    paths: Sequence[Path],
    speakers: Path | None,
    settings: DataSettings,
    kind: Kind | None = None,
    base: Personas | None = None,
    scratch: Path | None = None,
) -> Iterator[Pairing]:
    """The pairs of some files. Their texts are in a nameless file in `scratch` until the block ends."""
    dropped, text_personas = Dropped(), (base.kind if base else kind) == "character"
    sources = [
        Source(path, settings, dropped, text_personas=text_personas) for path in data_files(paths, speakers)
    ]
    with tempfile.TemporaryFile(dir=scratch) as spool:
        transcript = Transcript(spool)
        for source in sources:
            transcript.add(source, read_turns(source))
        if not len(transcript):
            raise _no_pairs(sources)
        parents = transcript.parents()
        cast = _cast(transcript, Source(speakers, settings, dropped) if speakers else None, settings)
        replies = _replies(transcript, parents, cast, settings)
        if not len(replies):
            raise _no_pairs(sources)
        replier, poster = transcript.voice[replies], transcript.voice[parents[replies]]
        personas = choose_personas(cast, replier, poster, settings, kind, base)
        persona = persona_rows(cast, personas, replier, poster)
        keys = shuffle_keys(transcript.conversation, transcript.checksum, settings.seed)
        keys = keys[transcript.conversation[replies]]
        if settings.split == "pairs":
            keys = np.random.default_rng(settings.seed).permutation(len(replies))
        yield Pairing(transcript, sources, dropped, cast, personas, parents, replies, persona, keys)


def _cast(transcript: Transcript, speakers: Source | None, settings: DataSettings) -> SpeakerTable:
    voices = list(transcript.voices)
    table = read_speakers(speakers, {fold(name) for name, _ in voices} - {""}) if speakers else {}
    return speaker_table(voices, table, settings)


def _replies(transcript: Transcript, parents: Ints, cast: SpeakerTable, settings: DataSettings) -> Ints:
    replies = np.flatnonzero((parents != NOBODY) & transcript.learned)
    alone = (transcript.length > 0) & transcript.learned
    alone[replies] = alone[parents[replies]] = False
    transcript.drop("no post or reply", np.flatnonzero(alone))
    if settings.self_replies:
        return replies
    numbers = {"": 0}  # by name, since two speakers who both become `other` are still two people
    people = np.array([numbers.setdefault(fold(name), len(numbers)) for name in cast.speakers], np.int32)
    replier, poster = people[transcript.voice[replies]], people[transcript.voice[parents[replies]]]
    same = (replier == poster) & (replier > 0)
    transcript.drop("follows the same speaker", replies[same])
    return np.extract(~same, replies)


def _no_pairs(sources: list[Source]) -> PersonaError:
    dropped = sources[0].dropped
    reasons = "".join(
        f"\n  dropped {count} x {reason}, first at {dropped.places[reason][0]}"
        for reason, count in dropped.counts.most_common()
    )
    fix = (
        "Pass --tool-calls to read tool calls as text."
        if dropped.counts[TOOL_CALL]
        else "Check the columns and --format."
    )
    return PersonaError(
        f"The data has no pairs: no usable turn follows another in its conversation. "
        f"{sources[0].path} was read as: {sources[0].reading}. {fix}{reasons}"
    )
