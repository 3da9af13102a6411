"""Who replies in each pair: the personas of a corpus, and each pair's row of ids."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from model_core.errors import PersonaError, valid_ones
from model_core.personas import NOT_GIVEN, OTHER, Choices, Kind, Personas, fold
from training.corpus.choices import LabelRules, by_commonest_spelling, choose, without_zero_fraction
from training.corpus.held_back import HeldBack, screened
from training.corpus.transcript import Ints, SpeakerRecord
from training.readers.source import Attributes
from training.settings.data import DataSettings

SPEAKER = "speaker"
PAIRS_PER_REPLY = 500
"""The threshold for folding is at most one reply in this many pairs, so a small corpus keeps everyone."""
LEAST_ADDRESSED = 5
"""Answers that someone who never replies must get, to be listed."""


@dataclass(frozen=True)
class SpeakerTable:
    """Each voice's speaker and attribute values, after merging. "" is not given."""

    speakers: list[str]
    attributes: dict[str, list[str]]
    merges: dict[str, dict[str, str]]
    """For `speaker` or an attribute, the new name of each folded old one."""
    held_back: HeldBack


def speaker_table(
    voices: Sequence[SpeakerRecord], table: Mapping[str, Attributes], settings: DataSettings
) -> SpeakerTable:
    columns = _attribute_columns(voices, table)
    keys = [_key(name, list(columns), "--attributes") for name in settings.attributes if name.strip()]
    merges = {
        _key(key, [SPEAKER, *columns], "data.merges"): {fold(old): new for old, new in names.items()}
        for key, names in settings.merges.items()
    }
    names = [speaker for speaker, _ in voices]
    for key, renamed in merges.items():
        _check_merges(key, renamed, columns.get(key, names), key in (SPEAKER, *(keys or columns)))
    attributes, held = (
        {key: _merged(columns[key], merges.get(key, {})) for key in keys or columns},
        HeldBack(),
    )
    if not settings.keep_contact_details:
        attributes = screened(attributes, bool(keys), held)
    return SpeakerTable(_merged(names, merges.get(SPEAKER, {})), attributes, merges, held)


def _check_merges(key: str, merges: Mapping[str, str], values: Sequence[str], used: bool) -> None:
    """One name may be absent, since requests can still use it."""
    if not used:
        raise PersonaError(f"data.merges names {key!r}, which --attributes leaves out. Drop one of the two.")
    if merges and not {*merges, *map(fold, merges.values())} & set(map(fold, set(values) - {""})):
        first = next(iter(merges))
        raise PersonaError(
            f"data.merges renames the {key} {first!r}, which the data does not have. "
            f"{valid_ones(first, sorted(set(values) - {''}))}"
        )


def _attribute_columns(
    voices: Sequence[SpeakerRecord], table: Mapping[str, Attributes]
) -> dict[str, list[str]]:
    """Join the speakers table to the voices. Where both give a value, the line's own wins."""
    spelled: dict[str, str] = {}
    columns: dict[str, list[str]] = {}
    for index, (speaker, own) in enumerate(voices):
        for key, value in table.get(fold(speaker), ()) + own:
            if key not in columns:
                first = spelled.setdefault(fold(key), key)
                columns[key] = columns.get(first) or [""] * len(voices)
            if text := value.strip():
                columns[key][index] = without_zero_fraction(text)
    return {key: columns[key] for key in spelled.values()}


def _merged(values: list[str], merges: Mapping[str, str]) -> list[str]:
    names = {value: " ".join(merges.get(fold(value), value).split()) for value in set(values)}
    return [names[value] for value in values]


def _key(name: str, keys: Sequence[str], setting: str) -> str:
    for key in keys:
        if fold(key) == fold(name):
            return key
    hint = valid_ones(name, keys) if keys else "Check the column's name, or pass --speakers."
    raise PersonaError(f"{setting} names {name!r}, which the data does not have. {hint}")


def choose_personas(
    cast: SpeakerTable,
    replier: Ints,
    poster: Ints,
    settings: DataSettings,
    kind: Kind | None,
    base: Personas | None,
) -> Personas:
    """The personas for pairs with these voices."""
    continues = base is not None
    if base is None:
        base = Personas(kind or _suitable_kind(cast, poster))
    elif kind not in (None, base.kind):
        raise PersonaError(f"The model to continue is a {base.kind} model, not {kind}. Leave out --model.")
    least = max(1, min(settings.min_replies, len(replier) // PAIRS_PER_REPLY))
    if base.kind == "profile":
        return Personas("profile", attributes=_attributes(cast, replier, settings, least, base))
    if base.kind == "seq2seq":
        return base
    if not continues and base.kind != "character" and not any(cast.speakers):
        raise PersonaError("The data names no speakers. Pass --speaker-column, or --model seq2seq.")
    counts = tally(cast.speakers, replier)
    unlisted: set[str] = set()
    if base.kind != "speaker":  # someone who is often answered needs an id too
        answered = tally(cast.speakers, poster)
        if least < LEAST_ADDRESSED:
            seldom = {fold(name) for name, n in by_commonest_spelling(answered) if n < LEAST_ADDRESSED}
            unlisted = seldom - set(map(fold, counts))
        counts |= answered
    merges, hides = cast.merges.get(SPEAKER, {}), not settings.keep_contact_details
    rules = LabelRules(SPEAKER, settings.max_speakers, least, merges, hides_contact_details=hides)
    speakers = choose(counts, rules, base.speakers, unlisted)
    added = set(speakers.labels[len(base.speakers.labels) :])
    cast.held_back.names = len(added - counts.keys() - {OTHER})
    return replace(base, speakers=speakers)


def _suitable_kind(cast: SpeakerTable, poster: Ints) -> Kind:
    if cast.attributes:
        return "profile"
    return (
        "speaker-addressee"
        if tally(cast.speakers, poster)
        else "speaker"
        if any(cast.speakers)
        else "seq2seq"
    )


def _attributes(
    cast: SpeakerTable, replier: Ints, settings: DataSettings, least: int, base: Personas
) -> dict[str, Choices]:
    edges = {_key(key, list(cast.attributes), "data.edges"): value for key, value in settings.edges.items()}
    attributes = {}
    for key, (column, known) in _profile_columns(cast, base).items():
        if known.labels and column in edges and tuple(sorted(set(edges[column]))) != known.edges:
            raise PersonaError(f"--init keeps its model's values of {key}, so drop data.edges for it.")
        merges = cast.merges.get(column, {})
        rules = LabelRules(key, settings.max_values, least, merges, edges.get(column, ()), settings.buckets)
        counts = tally(cast.attributes[column], replier) if column in cast.attributes else {}
        attributes[key] = choose(counts, rules, known)
    return attributes


def _profile_columns(cast: SpeakerTable, base: Personas) -> dict[str, tuple[str, Choices]]:
    """For each attribute of the model, its name in the data and the values that it has already."""
    if not base.attributes:
        if not cast.attributes:
            fix = cast.held_back if cast.held_back.columns else "Pass --speakers or --attributes."
            raise PersonaError(f"A profile model needs attributes. {fix}")
        return {key: (key, Choices()) for key in cast.attributes}
    known = {fold(key) for key in base.attributes}
    if unknown := [key for key in cast.attributes if fold(key) not in known]:
        raise PersonaError(
            f"The model has no attribute {unknown[0]!r}, and cannot gain one. "
            f"Choose among {', '.join(base.attributes)} with --attributes."
        )
    columns = {fold(key): key for key in cast.attributes}
    return {key: (columns.get(fold(key), key), values) for key, values in base.attributes.items()}


def tally(values: Sequence[str], voices: Ints) -> Counter[str]:
    """How often each given value occurs among some voices."""
    counts: Counter[str] = Counter()
    for value, count in zip(values, np.bincount(voices, minlength=len(values)).tolist(), strict=True):
        if value and count:
            counts[value] += count
    return counts


def persona_rows(cast: SpeakerTable, personas: Personas, replier: Ints, poster: Ints) -> Ints:
    """The ids [pairs, places] for pairs with these voices."""
    if personas.kind == "profile":
        columns = {fold(key): values for key, values in cast.attributes.items()}
        absent = [""] * len(cast.speakers)
        places = [
            _ids(columns.get(fold(key), absent), choices)[replier]
            for key, choices in personas.attributes.items()
        ]
    else:
        ids = _ids(cast.speakers, personas.speakers)
        places = [ids[voices] for voices in (replier, poster)[: len(personas.places)]]
    return np.stack(places, axis=1) if places else np.zeros((len(replier), 0), np.int32)


def _ids(values: Sequence[str], choices: Choices) -> Ints:
    ids = {value: choices.find(value) or NOT_GIVEN for value in set(values)}
    return np.array([ids[value] for value in values], np.int32)
