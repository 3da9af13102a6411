"""The pairs to evaluate on, as text and labels, so that models with different tokenizers can share them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from model_core.personas import fold
from model_core.request import MAX_CHARACTERS, MAX_TURNS
from training.corpus.characters import characters_of
from training.corpus.corpus import Pairs
from training.corpus.pairing import read_pairs
from training.learning.batches import sample
from training.runs.folder import TEST_SPLIT
from training.settings.data import DataSettings


class Example(NamedTuple):
    turns: list[str]  # oldest first, the post last
    persona: dict[str, str]  # the label of each attribute, or of speaker and addressee, that is given
    reply: str

    @property
    def who(self) -> str:
        return ", ".join(f"{place}: {label}" for place, label in self.persona.items())


class Encoded(NamedTuple):
    """An example as one model sees it."""

    source: list[int]
    persona: tuple[int, ...]
    target: list[int]  # the whole reply, and EOS
    unknown: bool = False  # the model lacks one of the example's labels


def held_out(models: Sequence[Path], most: int) -> list[list[Example]]:
    """Each run's own test split. A bundle has none, and gets that of the first run."""
    return [from_run(first_run([model, *models]), most) for model in models]


def first_run(models: Sequence[Path]) -> Path:
    for model in models:
        if (model / TEST_SPLIT).is_dir():
            return model
    raise PersonaError(f"{models[0]} has no test split. Also name the run that it came from, or DATA.")


def from_run(run: Path, most: int) -> list[Example]:
    """Up to `most` pairs, spread over the run's test split."""
    spec = ModelSpec.load(run)
    history = max(MAX_TURNS, spec.architecture.history)
    return from_pairs(spec, Pairs.load(run / TEST_SPLIT), most, history)


def from_pairs(spec: ModelSpec, pairs: Pairs, most: int, history: int) -> list[Example]:
    decode, examples = spec.tokenizer.decode, []
    for index in sample(len(pairs), most):
        turns, ids, reply = pairs.example(index, history)
        examples.append(Example(list(map(decode, turns)), pairs.labels(spec.personas, ids), decode(reply)))
    return _within_limit(examples)


def from_files(
    paths: Sequence[Path], speakers: Path | None, flags: Mapping[str, Any], spec: ModelSpec, most: int
) -> list[Example]:
    """Up to `most` pairs, spread over all of the files. `flags` are fields of DataSettings."""
    settings = replace(DataSettings(attributes=tuple(spec.personas.attributes)), **flags)
    with read_pairs(paths, speakers, settings, base=spec.personas) as pairing:
        chosen = sample(len(pairing.replies), most)
        chains = [[turn] for turn in pairing.replies[chosen].tolist()]
        for chain in chains:
            while len(chain) < spec.architecture.history + 2 and pairing.parents[chain[0]] >= 0:
                chain.insert(0, int(pairing.parents[chain[0]]))
        texts = iter(pairing.transcript.texts(np.concatenate(chains)))
    labels = [pairing.personas.labels(ids) for ids in pairing.persona[chosen].tolist()]
    if spec.base:
        _, rows, profiles = characters_of(pairing)
        labels = [profiles[place] | own for place, own in zip(rows[chosen, -1], labels, strict=True)]
    examples = []
    for chain, persona in zip(chains, labels, strict=True):
        *turns, reply = (next(texts) for _ in chain)
        examples.append(Example(turns, persona, reply))
    return _within_limit(examples)


def encode(example: Example, spec: ModelSpec) -> Encoded:
    """A speaker or value that the model does not know counts as not given."""
    tokenizer, settings = spec.tokenizer, spec.architecture
    persona, unknown = spec.encode_persona(_labels(example, spec))
    turns = [tokenizer.encode(turn) for turn in example.turns[-settings.history - 1 :]]
    source, _ = tokenizer.join_turns(turns, settings.window, persona)
    return Encoded(source, persona, [*tokenizer.encode(example.reply), tokenizer.eos], unknown)


def _labels(example: Example, spec: ModelSpec) -> dict[str, str]:
    """As a request would give them, even if the example was read for another kind of model."""
    if spec.base:
        return spec.personas.profiles.get(example.persona.get("speaker", ""), {}) | example.persona
    return {fold(key): label for key, label in example.persona.items()}


def same_pairs(sets: Iterable[Sequence[Example]]) -> bool:
    """Whatever each model is told of the persona and the history."""
    return len({tuple((pair.turns[-1], pair.reply) for pair in examples) for examples in sets}) == 1


def fullest(versions: Sequence[Example]) -> Example:
    """One pair as several models got it -> the pair with the most history and persona that any got."""
    turns, persona = (each.turns for each in versions), (each.persona for each in versions)
    return Example(max(turns, key=len), max(persona, key=len), versions[0].reply)


def _within_limit(examples: list[Example]) -> list[Example]:
    """One enormous line would outweigh all the others, and could exhaust memory."""
    if kept := [example for example in examples if len(example.reply) <= MAX_CHARACTERS]:
        return kept
    raise PersonaError(f"Every reply is over {MAX_CHARACTERS:,} characters. Give data with shorter turns.")
