"""Keeps a reply from looping. It compares words' tokens, whatever their case and punctuation."""

from itertools import pairwise

from model_core.tokenizer import Tokenizer

Pairs = tuple[tuple[int, int], ...]
"""The classes of each two neighbouring word tokens of a reply."""

MARK = -1
START: Pairs = ((MARK, MARK),)
NEAR = 4
MARKS_RUNNING = 3
LONG = 7  # bytes, with the leading space


class Repeats:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._pieces, self._eos = tokenizer.pieces, tokenizer.eos
        first: dict[bytes, int] = {}
        self._classes = [
            first.setdefault(piece.strip().lower(), token) if _spells(piece) else MARK
            for token, piece in enumerate(self._pieces)
        ]

    def advance(self, pairs: Pairs, said: tuple[int, ...], token: int) -> Pairs | None:
        """The pairs after one more token, or None if it would be a repeat."""
        classes = self._classes
        if (kind := classes[token]) == MARK:
            marks = [classes[earlier] for earlier in said[-MARKS_RUNNING:]].count(MARK)
            return None if marks == MARKS_RUNNING and token != self._eos else pairs
        pair = (pairs[-1][1], kind)
        if pair[0] == kind == classes[said[-1]] and self._pieces[token].startswith(b" "):
            return None  # "would would"; "no, no" is fine
        # Three tokens may not come again, nor two soon after. "of the ... of the" is fine.
        if pair in pairs and (pair in pairs[-NEAR:] or (pairs[-1], pair) in pairwise(pairs)):
            return None
        if len(self._pieces[token]) >= LONG:
            words = [second for _, second in pairs]
            if kind in words[-NEAR:] or words.count(kind) > 1:
                return None  # "tennis, hiking, tennis"
        return (*pairs, pair)


def _spells(piece: bytes) -> bool:
    """Whether it has a letter or digit, or is a byte of a character that may be one."""
    return any(character.isalnum() for character in piece.decode(errors="backslashreplace"))
