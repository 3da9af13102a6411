"""What every strategy guarantees: no marker, no half character, no blocked word, no empty reply."""

import codecs
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from model_core.decoding.blocklist import BlockList
from model_core.tokenizer import Tokenizer

NEVER = 1 << 30
REMEMBERED = 1 << 16


class ConstraintState(NamedTuple):
    """What matters of a reply so far."""

    tail: str = BlockList.START
    pending: bytes = b""  # the start of a character
    visible: bool = False


class TokenConstraints:
    def __init__(self, tokenizer: Tokenizer, block_list: BlockList) -> None:
        self._pieces, self._eos, self._block_list = tokenizer.pieces, tokenizer.eos, block_list
        self.advance = lru_cache(REMEMBERED)(self._advance)

    def _advance(self, state: ConstraintState, token: int) -> tuple[ConstraintState, int]:
        """The state after a token, and how many more the reply needs before it may end, or NEVER."""
        if token == self._eos:
            return state, NEVER if self._needs(state) else 0
        after = self._read(state, self._pieces[token])
        return (state, NEVER) if after is None else (after, self._needs(after))

    def _read(self, state: ConstraintState, piece: bytes) -> ConstraintState | None:
        data = state.pending + piece
        try:
            text, used = codecs.utf_8_decode(data, "strict", False)
        except UnicodeDecodeError:
            return None
        if not piece or any(unicodedata.category(c) == "Cc" for c in text):
            return None
        tail = self._block_list.advance(state.tail, text)
        visible = state.visible or any(unicodedata.category(c)[0] not in "CMZ" for c in text)
        return None if tail is None else ConstraintState(tail, data[used:], visible)

    def _needs(self, state: ConstraintState) -> int:
        if state.pending:
            lead = state.pending[0]
            return 2 + (lead >= 0xE0) + (lead >= 0xF0) - len(state.pending)
        return int(not state.visible or self._block_list.advance(state.tail, " ") is None)
