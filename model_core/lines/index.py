"""How close a post is to each line."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from model_core.lines.encoder import unit
from model_core.runtime.runtime import Floats, Ints

VECTORS = "lines.npz"
NO_INTENT = -1
INTENT_SHARE = 0.9
"""Of a score that comes through an intent. The rest is the cue's own, which orders an intent's cues."""
REPLY_SHARE = 1 / 3
"""Of a line's score. Players ask about things that only the reply names."""
SHORTLIST = 1024
"""Of more lines than this, only those whose signs agree best with the post's are scored."""


def quantized(vector: Floats) -> NDArray[np.int8]:
    return np.array(np.rint(vector * (127 / np.abs(vector).max().clip(1e-12))), np.int8)


def restored(vectors: NDArray[np.int8]) -> Floats:
    return unit(vectors.astype(np.float32))


def _mixed(cue: Floats, reply: Floats) -> Floats:
    return (1 - REPLY_SHARE) * cue + REPLY_SHARE * reply


def _signs(vectors: Floats) -> NDArray[np.uint64]:
    """[rows, size] -> one bit for each number, [words, rows]."""
    bits = np.packbits(vectors > 0, axis=1)
    return np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64).T.copy()


@dataclass(frozen=True)
class Index:
    """An intent is something that players say to anyone, such as goodbye, in its everyday wordings."""

    cues: NDArray[np.int8]  # [lines, size], each row at a scale of its own
    replies: NDArray[np.int8]  # the same
    intents: Ints  # [lines], the intent that a line's cue expresses, or NO_INTENT
    wordings: Floats  # [wordings, size], in the order of their intents
    starts: Ints  # [intents], the place of each one's first wording

    def save(self, folder: Path) -> None:
        np.savez(folder / VECTORS, **{name: getattr(self, name) for name in self.__dataclass_fields__})

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / VECTORS) as arrays:
            return cls(**arrays)

    @cached_property
    def signs(self) -> NDArray[np.uint64]:
        """Of the vector whose product with a post is a line's score."""
        blocks = [slice(start, start + SHORTLIST) for start in range(0, len(self.cues), SHORTLIST)]
        return np.hstack(
            [_signs(_mixed(restored(self.cues[at]), restored(self.replies[at]))) for at in blocks]
        )

    def intent_similarities(self, vector: Floats) -> Floats:
        """The cosine of each intent's nearest wording, [intents]."""
        return np.maximum.reduceat(self.wordings @ vector, self.starts)

    def nearest(self, post: Floats, rows: Ints) -> tuple[Ints, Floats]:
        """Some lines in order of closeness, and their scores from 0 to below 1."""
        # Squared, or a post that is only vaguely like one of many wordings would match.
        by_intent = np.append(self.intent_similarities(post).clip(0) ** 2, 0)  # the last is NO_INTENT's
        if len(rows) > SHORTLIST:
            rows = self._shortlist(post, rows, int(by_intent.argmax()))
        cues = restored(self.cues[rows]) @ post
        cues = np.maximum(cues, INTENT_SHARE * by_intent[self.intents[rows]] + (1 - INTENT_SHARE) * cues)
        scores = _mixed(cues, restored(self.replies[rows]) @ post).astype(np.float64)
        order = np.argsort(-scores, kind="stable")
        return rows[order], scores[order].clip(0, 0.9999).round(4)

    def _shortlist(self, post: Floats, rows: Ints, intent: int) -> Ints:
        first, last = rows[0], rows[-1] + 1
        distances = np.zeros(last - first, np.uint16)
        for word, wanted in zip(self.signs, _signs(post[None]), strict=True):
            distances += np.bitwise_count(word[first:last] ^ wanted)
        close = rows[np.argpartition(distances[rows - first], SHORTLIST)[:SHORTLIST]]
        return np.union1d(close, rows[self.intents[rows] == intent][:SHORTLIST])
