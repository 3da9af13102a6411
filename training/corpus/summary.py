"""What training would see in some files, as plain data."""

from dataclasses import asdict
from typing import Any

import numpy as np

from model_core.personas import DESCRIPTION, Choices, fold
from training.corpus.casting import tally
from training.corpus.choices import by_commonest_spelling
from training.corpus.corpus import SPLITS
from training.corpus.pairing import Pairing
from training.corpus.split import split_pairs
from training.corpus.transcript import Ints
from training.settings.data import DataSettings


def summarise(pairing: Pairing, settings: DataSettings, samples: int) -> dict[str, Any]:
    transcript, personas, replies = pairing.transcript, pairing.personas, pairing.replies
    places = dict(personas.attributes)
    if personas.speakers.labels:
        places["speaker"] = personas.speakers
    counts = {
        key: _counts(choices, ids)
        for (key, choices), ids in zip(places.items(), pairing.persona.T, strict=False)
    }
    splits = split_pairs(pairing.keys, pairing.persona, settings) if len(pairing.keys) >= len(SPLITS) else {}
    return {
        "warnings": pairing.warnings,
        "files": {str(source.path): source.reading for source in pairing.sources},
        "model": personas.kind,
        "conversations": int(np.count_nonzero(np.bincount(transcript.conversation[transcript.length > 0]))),
        "turns": int(np.count_nonzero(transcript.length)),
        "pairs": len(replies),
        "splits": {name: len(pairs) for name, pairs in splits.items()},
        "speakers": counts["speaker"] if personas.speakers.labels else _all_speakers(pairing),
        "attributes": {key: counts[key] for key in personas.attributes} or _free_attributes(pairing),
        "not_given": {key: len(replies) - sum(labels.values()) for key, labels in counts.items()},
        "folded": {key: sum(names.count for names in values.folded) for key, values in places.items()},
        "held_back": asdict(pairing.held_back),
        "characters": {
            "post": _spread(transcript.length[pairing.parents[replies]]),
            "reply": _spread(transcript.length[replies]),
        },
        "samples": _samples(pairing, samples, settings.seed),
        "dropped": dict(pairing.dropped.counts.most_common()),
        "dropped_at": dict(pairing.dropped.places),
    }


def _counts(choices: Choices, ids: Ints) -> dict[str, int]:
    return dict(
        zip(choices.labels, np.bincount(ids, minlength=len(choices.labels) + 1)[1:].tolist(), strict=True)
    )


def _all_speakers(pairing: Pairing) -> dict[str, int]:
    """Who replies, for a model that does not learn names."""
    return dict(
        by_commonest_spelling(tally(pairing.cast.speakers, pairing.transcript.voice[pairing.replies]))
    )


def _free_attributes(pairing: Pairing) -> dict[str, dict[str, int]]:
    """The values that a backbone is given as text."""
    columns = pairing.cast.attributes if pairing.personas.kind == "character" else {}
    voices = pairing.transcript.voice[pairing.replies]
    return {
        key: dict(tally(values, voices).most_common())
        for key, values in columns.items()
        if fold(key) != DESCRIPTION
    }


def _spread(lengths: Ints) -> dict[str, int]:
    return dict(
        zip(("median", "p95", "longest"), map(int, np.percentile(lengths, [50, 95, 100])), strict=True)
    )


def _samples(pairing: Pairing, count: int, seed: int) -> list[dict[str, Any]]:
    """Random pairs, in an order that does not depend on how conversations are arranged in the files."""
    pairs = len(pairing.replies)
    drawn = np.sort(np.random.default_rng(seed).choice(pairs, min(count, pairs), replace=False))
    chosen = np.argsort(pairing.keys, kind="stable")[drawn]
    replies = pairing.replies[chosen]
    texts = pairing.transcript.texts(np.concatenate([pairing.parents[replies], replies]))
    return [
        {**_persona(pairing, row), **_character(pairing, turn), "post": post, "reply": reply}
        for row, turn, post, reply in zip(
            pairing.persona[chosen].tolist(), replies.tolist(), texts, texts[len(chosen) :], strict=False
        )
    ]


def _persona(pairing: Pairing, row: list[int]) -> dict[str, Any]:
    """A row of ids as the fields of a request."""
    personas = pairing.personas
    if personas.kind == "profile":
        values = zip(personas.attributes.items(), row, strict=True)
        return {"profile": {key: choices.labels[number - 1] for (key, choices), number in values if number}}
    roles = zip(personas.places, row, strict=True)
    return {role: personas.speakers.labels[number - 1] for role, number in roles if number}


def _character(pairing: Pairing, turn: int) -> dict[str, Any]:
    """What a backbone is told of a turn's speaker, as the fields of a request."""
    columns = pairing.cast.attributes if pairing.personas.kind == "character" else {}
    voice = pairing.transcript.voice[turn]
    profile = {key: values[voice] for key, values in columns.items() if values[voice]}
    described = {fold(key): profile.pop(key) for key in list(profile) if fold(key) == DESCRIPTION}
    return ({"profile": profile} if profile else {}) | described
