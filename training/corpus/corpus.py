"""A prepared corpus: tokenised turns on disk, and the pairs of each split. It needs only NumPy."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from model_core.architecture import Architecture
from model_core.checkpoint import ModelSpec
from model_core.errors import PersonaError
from model_core.pairs import Batch
from model_core.personas import Personas
from model_core.storage import staged_folder
from model_core.subwords import Subwords
from model_core.tokenizer import Tokenizer

Split = Literal["train", "valid", "test"]
Ints = NDArray[np.integer]
Flags = NDArray[np.bool_]
Longs = NDArray[np.int64]
Indices = Sequence[int] | Ints

SPLITS: tuple[Split, ...] = ("train", "valid", "test")
SUMMARY = "corpus.json"
TOKENIZER = "tokenizer.model"


@dataclass(frozen=True, eq=False)
class Pairs:
    """Turn i is `tokens[offsets[i]:offsets[i + 1]]` and answers turn `parents[i]`, if that is not negative.

    Pair j is turn `replies[j]` with the turns that lead to it, spoken by `persona[j]`.
    """

    tokens: Ints
    offsets: Ints
    parents: Ints
    replies: Ints
    persona: Ints

    def __len__(self) -> int:
        return len(self.replies)

    def source_lengths(self, indices: Indices, architecture: Architecture) -> Longs:
        turns = self.replies[np.asarray(indices, np.int64)]
        lengths = np.zeros(len(turns), np.int64)
        for _ in range(architecture.history + 1):
            turns = np.where(turns < 0, turns, self.parents[turns])
            lengths += np.where(turns < 0, 0, self._lengths(turns) + 1)
        return np.minimum(lengths, architecture.window)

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
            batch.personas.append(row)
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
        copy = Pairs(tokens, offsets, parents, np.searchsorted(turns, self.replies), self.persona)
        with staged_folder(folder) as stage:
            for part in fields(copy):
                np.save(stage / part.name, getattr(copy, part.name))

    @classmethod
    def load(cls, folder: Path, split: Split | None = None) -> Self:
        """Map saved pairs into memory. The splits of a corpus share their turns."""
        prefix = f"{split}-" if split else ""
        names = ("tokens", "offsets", "parents", f"{prefix}replies", f"{prefix}persona")
        try:
            return cls(*(np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r")) for name in names))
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
            self.personas = Personas.from_json(summary["personas"])
            self.tokenizer: Tokenizer = Subwords((folder / TOKENIZER).read_bytes())
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise _damaged(folder, error) from None

    def split(self, name: Split) -> Pairs:
        return Pairs.load(self.folder, name)


def _damaged(folder: Path, error: Exception) -> PersonaError:
    return PersonaError(f"The pairs in {folder} are damaged ({error}). Delete that folder and train again.")
