"""A reply so far, as tokens, text and words. It never holds a marker or a control character."""

import codecs
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from model_core.decoding.words import spaced
from model_core.tokenizer import Tokenizer

REMEMBERED = 1 << 16


class Draft(NamedTuple):
    tokens: tuple[int, ...] = ()  # with EOS, once it has ended
    log_probs: tuple[float, ...] = ()
    text: str = ""
    words: tuple[str, ...] = ()  # in lower case; only those that are complete
    partial: str = ""  # the word that is being written
    begun: tuple[int, ...] = ()  # for each word, the place of its first token
    pending: bytes = b""  # the start of a character
    visible: bool = False

    @property
    def needs(self) -> int:
        """The most tokens that it needs before it may end, neither blank nor within a character."""
        if not self.pending:
            return not self.visible
        return 2 + (self.pending[0] >= 0xE0) + (self.pending[0] >= 0xF0) - len(self.pending)


class Piece(NamedTuple):
    text: str
    words: tuple[str, ...]  # those that it completes
    partial: str
    pending: bytes
    visible: bool


class Drafter:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._bytes, self.bos, self.eos = tokenizer.piece, tokenizer.bos, tokenizer.eos
        self._piece = lru_cache(REMEMBERED)(self._read)

    def extend(self, draft: Draft, token: int, log_prob: float, last: bool) -> Draft | None:
        """None if the token cannot come here. After the `last` token, no word is left partial."""
        tokens, log_probs, text, words, partial, begun, pending, visible = draft
        if (piece := self._piece(pending, partial, token, last)) is None:
            return None
        words += piece.words
        return Draft(
            (*tokens, token),
            (*log_probs, log_prob),
            text + piece.text,
            words,
            piece.partial,
            begun + (len(tokens),) * (len(words) + bool(piece.partial) - len(begun)),
            piece.pending,
            visible or piece.visible,
        )

    def _read(self, pending: bytes, partial: str, token: int, last: bool) -> Piece | None:
        own = self._bytes(token)
        try:
            text, used = codecs.utf_8_decode(pending + own, "strict", last)
        except UnicodeDecodeError:
            return None
        categories = [unicodedata.category(character) for character in text]
        if (not own and token != self.eos) or "Cc" in categories:
            return None
        *words, partial = (partial + spaced(text).casefold() + " " * last).split(" ")
        visible = any(category[0] not in "CMZ" for category in categories)
        return Piece(text, tuple(filter(None, words)), partial, (pending + own)[used:], visible)
