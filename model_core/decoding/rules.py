"""What every strategy guarantees: no marker, no half character, no blocked word, no empty reply."""

import codecs
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from model_core.decoding.blocklist import BlockList
from model_core.tokenizer import EOS, Tokenizer

NEVER = 1 << 30
REMEMBERED = 1 << 16


class Reading(NamedTuple):
    """What matters of a reply so far."""

    tail: str = BlockList.START
    pending: bytes = b""  # the start of a character
    visible: bool = False


class Rules:
    def __init__(self, tokenizer: Tokenizer, block_list: BlockList) -> None:
        self._pieces, self._block_list = tokenizer.pieces, block_list
        self.advance = lru_cache(REMEMBERED)(self._advance)

    def _advance(self, reading: Reading, token: int) -> tuple[Reading, int]:
        """The reading after a token, and how many more the reply needs before it may end, or NEVER."""
        if token == EOS:
            return reading, NEVER if self._needs(reading) else 0
        after = self._read(reading, self._pieces[token])
        return (reading, NEVER) if after is None else (after, self._needs(after))

    def _read(self, reading: Reading, piece: bytes) -> Reading | None:
        data = reading.pending + piece
        try:
            text, used = codecs.utf_8_decode(data, "strict", False)
        except UnicodeDecodeError:
            return None
        if not piece or any(unicodedata.category(c) == "Cc" for c in text):
            return None
        tail = self._block_list.advance(reading.tail, text)
        visible = reading.visible or any(unicodedata.category(c)[0] not in "CMZ" for c in text)
        return None if tail is None else Reading(tail, data[used:], visible)

    def _needs(self, reading: Reading) -> int:
        if reading.pending:
            lead = reading.pending[0]
            return 2 + (lead >= 0xE0) + (lead >= 0xF0) - len(reading.pending)
        return int(not reading.visible or self._block_list.advance(reading.tail, " ") is None)
