"""Who replies in each pair: the personas of a corpus, and each pair's row of ids."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from model_core.errors import PersonaError, valid_ones
from model_core.personas import FIELDS, NOT_GIVEN, Choices, Kind, Personas, fold
from training.corpus.choices import Rules, choose
from training.corpus.transcript import Ints, Voice
from training.data_settings import DataSettings
from training.readers.source import Attributes

SPEAKER = "speaker"
PAIRS_PER_REPLY = 500
"""The threshold for folding is at most one reply in this many pairs, so a small corpus keeps everyone."""


@dataclass(frozen=True)
class Cast:
    """Each voice's speaker and attribute values, as the files spell them. "" is not given."""

    speakers: list[str]
    attributes: dict[str, list[str]]


def cast_voices(voices: Sequence[Voice], table: Mapping[str, Attributes], wanted: Sequence[str]) -> Cast:
    """Join the speakers table to the voices. Where both give a value, the line's own wins."""
    spelled: dict[str, str] = {}
    columns: dict[str, list[str]] = {}
    for index, (speaker, own) in enumerate(voices):
        for key, value in table.get(fold(speaker), ()) + own:
            if key not in columns:
                first = spelled.setdefault(fold(key), key)
                columns[key] = columns.get(first) or [""] * len(voices)
            if value.strip():
                columns[key][index] = value
    keys = [_key(name, list(spelled.values()), "--attributes") for name in wanted] or spelled.values()
    return Cast([speaker for speaker, _ in voices], {key: columns[key] for key in keys})


def _key(name: str, keys: Sequence[str], setting: str) -> str:
    for key in keys:
        if fold(key) == fold(name):
            return key
    raise PersonaError(f"{setting} names {name!r}, which the data does not have. {valid_ones(name, keys)}")


def choose_personas(
    cast: Cast, replies: Ints, settings: DataSettings, kind: Kind | None, base: Personas | None
) -> Personas:
    """The personas for a cast whose voices each give this many replies."""
    named = any(speaker.strip() for speaker in cast.speakers)
    if base is None:
        base = Personas(
            kind or ("profile" if cast.attributes else "speaker-addressee" if named else "seq2seq")
        )
    elif kind not in (None, base.kind):
        raise PersonaError(f"The model to continue is a {base.kind} model, not {kind}. Leave out --model.")
    keys = [SPEAKER, *cast.attributes]
    merges = {_key(key, keys, "data.merges"): value for key, value in settings.merges.items()}
    edges = {_key(key, keys[1:], "data.edges"): value for key, value in settings.edges.items()}
    least = min(settings.min_replies, int(replies.sum()) // PAIRS_PER_REPLY)
    if base.kind == "profile":
        attributes = {}
        for key, (column, known) in _profile_columns(cast, base).items():
            rules = Rules(
                settings.max_values, least, merges.get(column, {}), edges.get(column, ()), settings.buckets
            )
            attributes[key] = choose(_tally(cast.attributes.get(column, []), replies), rules, known)
        return Personas("profile", attributes=attributes)
    if base.kind == "seq2seq":
        return base
    if not named and not base.speakers.labels:
        raise PersonaError("The data names no speakers. Pass --speaker-column, or --model seq2seq.")
    rules = Rules(settings.max_speakers, least, merges.get(SPEAKER, {}))
    return Personas(base.kind, choose(_tally(cast.speakers, replies), rules, base.speakers))


def _profile_columns(cast: Cast, base: Personas) -> dict[str, tuple[str, Choices]]:
    """For each attribute of the model, its name in the data and the values that it has already."""
    if not base.attributes:
        if not cast.attributes:
            raise PersonaError("A profile model needs attributes. Pass --speakers or --attributes.")
        return {key: (key, Choices()) for key in cast.attributes}
    known = {fold(key) for key in base.attributes}
    if unknown := [key for key in cast.attributes if fold(key) not in known]:
        raise PersonaError(
            f"The model has no attribute {unknown[0]!r}, and cannot gain one. "
            f"Choose among {', '.join(base.attributes)} with --attributes."
        )
    columns = {fold(key): key for key in cast.attributes}
    return {key: (columns.get(fold(key), key), values) for key, values in base.attributes.items()}


def _tally(values: Sequence[str], replies: Ints) -> Counter[str]:
    counts: Counter[str] = Counter()
    for value, count in zip(values, replies.tolist(), strict=False):
        counts[value] += count
    return counts


def persona_rows(cast: Cast, personas: Personas, replier: Ints, poster: Ints) -> Ints:
    """The ids [pairs, places] for pairs with these voices."""
    if personas.kind == "profile":
        columns = {fold(key): values for key, values in cast.attributes.items()}
        absent = [""] * len(cast.speakers)
        places = [
            ids_of(columns.get(fold(key), absent), choices)[replier]
            for key, choices in personas.attributes.items()
        ]
    else:
        ids = ids_of(cast.speakers, personas.speakers)
        places = [ids[voices] for voices in (replier, poster)[: len(FIELDS[personas.kind])]]
    return np.stack(places, axis=1) if places else np.zeros((len(replier), 0), np.int32)


def ids_of(values: Sequence[str], choices: Choices) -> Ints:
    ids = {value: choices.find(value) or NOT_GIVEN for value in set(values)}
    return np.array([ids[value] for value in values], np.int32)
