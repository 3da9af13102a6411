"""What a backbone is told of whoever replies in each pair."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from model_core.personas import NOT_GIVEN, OTHER, Choices, Kind, Personas, fold
from training.corpus.pairing import Pairing
from training.corpus.transcript import Ints


class Characters(NamedTuple):
    personas: Personas
    rows: Ints  # [pairs, 3]: the speaker's id, the addressee's, and a place in `profiles`
    profiles: list[dict[str, str]]


def characters_of(pairing: Pairing, kind: Kind | None = None) -> Characters:
    """`kind` leaves out what that kind of recurrent model would not be told."""
    voices, places = np.unique(pairing.transcript.voice[pairing.replies], return_inverse=True)
    columns = pairing.cast.attributes if kind in (None, "character", "profile") else {}
    numbers: dict[tuple[tuple[str, str], ...], int] = {(): NOT_GIVEN}
    given = (
        tuple((key, values[voice]) for key, values in columns.items() if values[voice]) for voice in voices
    )
    ids = np.array([numbers.setdefault(profile, len(numbers)) for profile in given], np.int32)
    rows, profiles = np.column_stack([pairing.persona, ids[places]]), list(map(dict, numbers))
    if kind in ("profile", "seq2seq"):
        rows[:, :2] = NOT_GIVEN
        return Characters(replace(pairing.personas, speakers=Choices(), profiles={}), rows, profiles)
    if kind == "speaker":
        rows[:, 1] = NOT_GIVEN
    stored = pairing.personas.profiles | _lasting(pairing.personas.speakers, rows, profiles)
    return Characters(replace(pairing.personas, profiles=stored), rows, profiles)


def _lasting(speakers: Choices, rows: Ints, profiles: list[dict[str, str]]) -> dict[str, dict[str, str]]:
    """Each speaker's attributes that are the same in all their replies."""
    lasting: dict[str, Mapping[str, str]] = {}
    for speaker, place in np.unique(rows[:, [0, 2]], axis=0).tolist():
        if speaker != NOT_GIVEN and fold(name := speakers.labels[speaker - 1]) != OTHER:
            before = lasting.get(name, profiles[place])
            lasting[name] = {key: value for key, value in before.items() if profiles[place].get(key) == value}
    return {name: dict(profile) for name, profile in lasting.items() if profile}
