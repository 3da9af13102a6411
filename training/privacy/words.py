"""Rows of tokens as rows of words, each word a number that depends only on its spelling."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from model_core.tokenizer import Tokenizer
from training.corpus.corpus import Ints

Hashes = NDArray[np.uint64]

BASE = 0x9E3779B97F4A7C15
POWERS = [pow(BASE, exponent, 2**64) for exponent in range(1, 65)]
IDEOGRAPHS = range(0xE3, 0xEA)  # first bytes of U+3000 to U+9FFF, which are written without spaces
PUNCTUATION = 0xE2  # first byte of U+2000 to U+2FFF


class Rows(NamedTuple):
    tokens: Ints  # of all rows, end to end
    lengths: Ints

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> Self:
        return cls(np.fromiter(chain.from_iterable(rows), np.int64), np.fromiter(map(len, rows), np.int64))


class Words(NamedTuple):
    hashes: Hashes  # [words]
    rows: Ints  # [words]
    of_token: Ints  # [tokens]: the word that each is part of

    def ngrams(self, longest: int) -> list[Hashes]:
        """For n from 1, the n words that end at each word. They stop at the start of its row."""
        ngrams = [self.hashes]
        while len(ngrams) < longest:
            ngrams.append(mixed(self.before(ngrams[-1])) + self.hashes)
        return ngrams

    def before(self, values: Hashes) -> Hashes:
        """The value of the word before each, or 1 at the start of a row."""
        return np.where(np.diff(self.rows, prepend=-1), np.uint64(1), np.roll(values, 1))

    def by_row(self, values: Hashes) -> Hashes:
        """Values that are equal only within one row."""
        return mixed(values) + self.rows.astype(np.uint64)


def mixed(values: Hashes) -> Hashes:
    return (values ^ (values >> np.uint64(29))) * np.uint64(BASE)


class WordFinder:
    """A word is a run of letters and digits, an ideograph or a mark. ASCII letters count without case."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        pieces = list(map(tokenizer.piece, range(len(tokenizer))))
        spelled = [piece.strip(b" ").lower() if piece else b"\0" for piece in pieces]
        self._hashes = np.array([sum(map(int.__mul__, each, POWERS)) % 2**64 for each in spelled], np.uint64)
        self._lengths = np.array(list(map(len, spelled)))
        self._opens = np.array([not piece or not _continues(piece[0]) for piece in pieces])
        self._closes = np.array(
            [bool(each) and each[-1] < 128 and not each[-1:].isalnum() for each in spelled]
        )

    def find(self, rows: Rows) -> Words:
        tokens, row = rows.tokens, np.repeat(np.arange(len(rows.lengths)), rows.lengths)
        opens = self._opens[tokens] | np.roll(self._closes[tokens], 1) | (np.diff(row, prepend=-1) != 0)
        starts, of_token = np.flatnonzero(opens), np.cumsum(opens) - 1
        offsets = np.cumsum(self._lengths[tokens]) - self._lengths[tokens]
        shifts = np.array([1, *POWERS], np.uint64)[(offsets - offsets[starts][of_token]) % len(POWERS)]
        return Words(np.add.reduceat(self._hashes[tokens] * shifts, starts), row[starts], of_token)


def _continues(byte: int) -> bool:
    return chr(byte).isalnum() if byte < 128 else byte != PUNCTUATION and byte not in IDEOGRAPHS
