"""A prepared corpus: tokenised turns on disk, and the pairs of each split. It needs only NumPy."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from model_core.architecture import Architecture
from model_core.checkpoint import ModelSpec, load_tokenizer
from model_core.errors import PersonaError
from model_core.pairs import Batch
from model_core.personas import Personas
from model_core.storage import staged_folder
from training.corpus.held_back import HeldBack

Split = Literal["train", "valid", "test"]
Ints = NDArray[np.integer]
Flags = NDArray[np.bool_]
Longs = NDArray[np.int64]
Indices = Sequence[int] | Ints

SPLITS: tuple[Split, ...] = ("train", "valid", "test")
SUMMARY = "corpus.json"
PROFILES = "profiles.json"


@dataclass(frozen=True, eq=False)
class Pairs:
    """Turn i is `tokens[offsets[i]:offsets[i + 1]]` and answers turn `parents[i]`, if that is not negative.

    Pair j is turn `replies[j]` with the turns that lead to it, spoken by `persona[j]`. For a backbone,
    that row ends with the place of the pair's attributes in `profiles`.
    """

    tokens: Ints
    offsets: Ints
    parents: Ints
    replies: Ints
    persona: Ints
    profiles: Sequence[Mapping[str, str]] = ()

    def __len__(self) -> int:
        return len(self.replies)

    def source_lengths(self, indices: Indices, architecture: Architecture) -> Longs:
        turns = self.replies[np.asarray(indices, np.int64)]
        lengths = np.zeros(len(turns), np.int64)
        for _ in range(architecture.history + 1):
            turns = np.where(turns < 0, turns, self.parents[turns])
            lengths += np.where(turns < 0, 0, self._lengths(turns) + 1)
        if self.profiles:
            lengths += self._profile_lengths[self.persona[np.asarray(indices, np.int64), -1]]
        return np.minimum(lengths, architecture.window)

    @cached_property
    def _profile_lengths(self) -> Longs:
        """In tokens, roughly."""
        return np.array([len(json.dumps(profile)) // 4 for profile in self.profiles])

    def labels(self, personas: Personas, row: Sequence[int]) -> dict[str, str]:
        """The attributes, speaker and addressee that a row of ids gives."""
        return (
            {**self.profiles[row[-1]], **personas.labels(row[:-1])} if self.profiles else personas.labels(row)
        )

    def target_lengths(self, indices: Indices, architecture: Architecture) -> Longs:
        lengths = self._lengths(self.replies[np.asarray(indices, np.int64)])
        return np.where(lengths > architecture.reply_length, architecture.reply_length, lengths + 1)

    def batch(
        self, indices: Indices, spec: ModelSpec, persona: Ints | None = None, bare: Flags | None = None
    ) -> Batch:
        """`persona` replaces the pairs' rows of ids. A `bare` pair loses its post and history."""
        batch, settings, tokenizer = Batch([], [], []), spec.architecture, spec.tokenizer
        rows = self.persona[np.asarray(indices, np.int64)] if persona is None else persona
        for place, (index, row) in enumerate(zip(indices, rows.tolist(), strict=True)):
            turns, _, reply = self.example(index, settings.history)
            turns = [] if bare is not None and bare[place] else turns
            batch.personas.append(
                spec.encode_persona(self.labels(spec.personas, row))[0] if spec.base else row
            )
            batch.sources.append(tokenizer.join_turns(turns, settings.window, batch.personas[-1])[0])
            longest = settings.reply_length
            batch.targets.append(reply[:longest] if len(reply) > longest else [*reply, tokenizer.eos])
        return batch

    def example(self, index: int, history: int) -> tuple[list[list[int]], tuple[int, ...], list[int]]:
        """Up to `history` turns and then the post, the persona's ids, and the whole reply."""
        turn = self.replies.item(index)
        chain = [self._tokens(turn)]
        while len(chain) < history + 2 and (turn := self.parents.item(turn)) >= 0:
            chain.append(self._tokens(turn))
        return chain[:0:-1], tuple(self.persona[index].tolist()), chain[0]

    def save(self, folder: Path) -> None:
        """Write these pairs, with only the turns that lead to them."""
        turns = self._turns_in_use()
        lengths = self._lengths(turns)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        tokens = self.tokens[np.repeat(self.offsets[turns] - offsets[:-1], lengths) + np.arange(offsets[-1])]
        parents = np.where(self.parents[turns] < 0, -1, np.searchsorted(turns, self.parents[turns]))
        persona = self.persona.copy()
        with staged_folder(folder) as stage:
            if self.profiles:
                used, persona[:, -1] = np.unique(persona[:, -1], return_inverse=True)
                (stage / PROFILES).write_text(json.dumps([self.profiles[place] for place in used]))
            arrays = tokens, offsets, parents, np.searchsorted(turns, self.replies), persona
            for name, array in zip(
                ("tokens", "offsets", "parents", "replies", "persona"), arrays, strict=True
            ):
                np.save(stage / name, array)

    @classmethod
    def load(cls, folder: Path, split: Split | None = None) -> Self:
        """Map saved pairs into memory. The splits of a corpus share their turns."""
        prefix = f"{split}-" if split else ""
        names = ("tokens", "offsets", "parents", f"{prefix}replies", f"{prefix}persona")
        try:
            parts: list[Any] = [np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in names]
            if (folder / PROFILES).is_file():
                parts.append(json.loads((folder / PROFILES).read_bytes()))
            return cls(*parts)
        except (OSError, ValueError, EOFError) as error:
            raise _damaged(folder, error) from None

    def _tokens(self, turn: int) -> list[int]:
        tokens: list[int] = self.tokens[self.offsets.item(turn) : self.offsets.item(turn + 1)].tolist()
        return tokens

    def _lengths(self, turns: Ints) -> Longs:
        return (self.offsets[turns + 1] - self.offsets[turns]).astype(np.int64)

    def _turns_in_use(self) -> Ints:
        used: set[int] = set()
        for turn in self.replies.tolist():
            while turn >= 0 and turn not in used:
                used.add(turn)
                turn = self.parents.item(turn)
        return np.array(sorted(used), np.int64)


class Corpus:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            summary = json.loads((folder / SUMMARY).read_bytes())
            self.fingerprint: str = summary["fingerprint"]
            self.dropped: dict[str, int] = summary["dropped"]
            self.warnings: list[str] = summary.get("warnings", [])
            self.held_back = HeldBack(**summary.get("held_back", {}))
            self.personas = Personas.from_json(summary["personas"])
            self.tokenizer = load_tokenizer(folder, self.personas)
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise _damaged(folder, error) from None

    def split(self, name: Split) -> Pairs:
        return Pairs.load(self.folder, name)


def _damaged(folder: Path, error: Exception) -> PersonaError:
    return PersonaError(f"The pairs in {folder} are damaged ({error}). Delete that folder and train again.")
