"""Read files and pair their turns. `persona inspect` shows the result and `prepare` tokenises it."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from model_core.errors import PersonaError
from model_core.personas import Kind, Personas, fold
from training.corpus.casting import SPEAKER, Cast, cast_voices, choose_personas, persona_rows
from training.corpus.split import shuffle_keys
from training.corpus.transcript import Ints, Transcript
from training.data_settings import DataSettings
from training.readers.source import NOBODY, Dropped, Source
from training.readers.tables import read_speakers, read_table


@dataclass(frozen=True)
class Pairing:
    transcript: Transcript
    sources: list[Source]
    dropped: Dropped
    cast: Cast
    personas: Personas
    parents: Ints
    """For each turn, the one that it answers."""
    replies: Ints
    """For each pair, the turn that is its reply."""
    persona: Ints
    """For each pair, its row of ids."""
    keys: Ints
    """For each pair, its conversation's place in the seeded shuffle."""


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
    dropped = Dropped()
    table = read_speakers(Source(speakers, settings, dropped)) if speakers else {}
    sources = [Source(path, settings, dropped) for path in paths]
    with tempfile.TemporaryFile(dir=scratch) as spool:
        transcript = Transcript(spool)
        for source in sources:
            transcript.add(source, read_table(source))
        cast = cast_voices(list(transcript.voices), table, settings.attributes)
        parents, voice = transcript.parents(), transcript.voice
        replies = _replies(transcript, parents, cast, settings)
        if not len(replies):
            reasons = "".join(f" Dropped: {count} x {reason}." for reason, count in dropped.counts.items())
            raise PersonaError(f"The data has no pairs: no conversation has two turns in a row.{reasons}")
        counts = np.bincount(voice[replies], minlength=len(cast.speakers))
        personas = choose_personas(cast, counts, settings, kind, base)
        persona = persona_rows(cast, personas, voice[replies], voice[parents[replies]])
        keys = shuffle_keys(transcript.conversation, transcript.checksum, settings.seed)
        keys = keys[transcript.conversation[replies]]
        yield Pairing(transcript, sources, dropped, cast, personas, parents, replies, persona, keys)


def _replies(transcript: Transcript, parents: Ints, cast: Cast, settings: DataSettings) -> Ints:
    replies = np.flatnonzero(parents != NOBODY)
    alone = transcript.length > 0
    alone[replies] = alone[parents[replies]] = False
    transcript.drop("no post or reply", np.flatnonzero(alone))
    if settings.self_replies:
        return replies
    merges = next((names for key, names in settings.merges.items() if fold(key) == SPEAKER), {})
    person = _people(cast.speakers, merges)[transcript.voice]
    same = (person[replies] == person[parents[replies]]) & (person[replies] > 0)
    transcript.drop("follows the same speaker", replies[same])
    return replies[~same]


def _people(speakers: Sequence[str], merges: Mapping[str, str]) -> Ints:
    """A number for each voice's speaker, before rare ones become `other`. 0 is nobody in particular."""
    renamed = {fold(old): fold(new) for old, new in merges.items()}
    numbers = {"": 0}
    names = (renamed.get(name, name) for name in map(fold, speakers))
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int32)
