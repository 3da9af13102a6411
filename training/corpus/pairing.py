"""Read files and pair their turns. `persona inspect` shows the result and `prepare` tokenises it."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from model_core.errors import PersonaError, valid_ones
from model_core.personas import Kind, Personas, fold
from training.corpus.casting import SpeakerTable, choose_personas, persona_rows, speaker_table, tally
from training.corpus.findings import ALONE, check_most_is_used, check_settings_apply, no_pairs, suspicious
from training.corpus.held_back import CONTACT_DETAILS, HeldBack
from training.corpus.split import shuffle_keys
from training.corpus.transcript import Flags, Ints, Transcript
from training.readers.files import data_files
from training.readers.formats import read_turns
from training.readers.source import NOBODY, Dropped, Source
from training.readers.speakers import read_speakers
from training.settings.data import DataSettings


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
    warnings: list[str]
    """Signs that a file may have been misread."""

    @property
    def held_back(self) -> HeldBack:
        return replace(self.cast.held_back, turns=self.dropped.counts[CONTACT_DETAILS])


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
            raise no_pairs(sources)
        parents = transcript.parents()
        table = Source(speakers, settings, dropped) if speakers else None
        cast = _cast(transcript, table, settings)
        check_settings_apply(sources, table, settings)
        replies, self_replies = _replies(transcript, parents, cast, settings)
        if not len(replies):
            raise no_pairs(sources)
        check_most_is_used(transcript, sources, settings)
        warnings = list(suspicious(transcript, sources, replies, self_replies))
        if settings.only_speaker:
            cast, replies = _only_chosen(cast, transcript, replies, settings)
        replier, poster = transcript.voice[replies], transcript.voice[parents[replies]]
        personas = choose_personas(cast, replier, poster, settings, kind, base)
        persona = persona_rows(cast, personas, replier, poster)
        keys = shuffle_keys(transcript.conversation, transcript.checksum, settings.seed)
        keys = keys[transcript.conversation[replies]]
        if settings.split == "pairs":
            keys = np.random.default_rng(settings.seed).permutation(len(replies))
        yield Pairing(transcript, sources, dropped, cast, personas, parents, replies, persona, keys, warnings)


def _cast(transcript: Transcript, speakers: Source | None, settings: DataSettings) -> SpeakerTable:
    voices = list(transcript.voices)
    table = read_speakers(speakers, {fold(name) for name, _ in voices} - {""}) if speakers else {}
    return speaker_table(voices, table, settings)


def _replies(
    transcript: Transcript, parents: Ints, cast: SpeakerTable, settings: DataSettings
) -> tuple[Ints, int]:
    """The turns that are learned as replies, and how many of them follow their own speaker."""
    replies = np.flatnonzero((parents != NOBODY) & transcript.learned)
    alone = (transcript.length > 0) & transcript.learned
    alone[replies] = alone[parents[parents != NOBODY]] = False
    transcript.drop(ALONE, np.flatnonzero(alone))
    numbers = {"": 0}  # by name, since two speakers who both become `other` are still two people
    people = np.array([numbers.setdefault(fold(name), len(numbers)) for name in cast.speakers], np.int32)
    replier, poster = people[transcript.voice[replies]], people[transcript.voice[parents[replies]]]
    same = (replier == poster) & (replier > 0)
    if settings.self_replies:
        return replies, int(same.sum())
    transcript.drop("follows the same speaker", replies[same])
    return np.extract(~same, replies), 0


def _only_chosen(
    cast: SpeakerTable, transcript: Transcript, replies: Ints, settings: DataSettings
) -> tuple[SpeakerTable, Ints]:
    """The replies of `only_speaker`, and a table in which everybody else has no name and no values."""
    repliers = {fold(name): name for name in tally(cast.speakers, transcript.voice[replies])}
    for name in settings.only_speaker:
        if fold(name) not in repliers:
            hint = valid_ones(name, list(repliers.values()))
            raise PersonaError(f"--only-speaker names {name!r}, who never replies in the data. {hint}")
    wanted = {fold(name) for name in settings.only_speaker}
    chosen: Flags = np.array([fold(name) in wanted for name in cast.speakers])

    def kept(values: list[str]) -> list[str]:
        return [value if own else "" for value, own in zip(values, chosen, strict=True)]

    attributes = {key: kept(values) for key, values in cast.attributes.items()}
    cast = replace(cast, speakers=kept(cast.speakers), attributes=attributes)
    return cast, np.extract(chosen[transcript.voice[replies]], replies)
