"""What every strategy guarantees: no marker, no half character, no blocked word, no empty reply.

The rules are an automaton over tokens, built as search meets its transitions.
"""

import codecs
import threading
import unicodedata
from typing import NamedTuple

import numpy as np

from model_core.decoding.blocklist import BlockList
from model_core.runtime.interface import Ints
from model_core.tokenizer import EOS, Tokenizer

START = 0
NEVER = 255
TRANSITIONS_KEPT = 200_000


class Reading(NamedTuple):
    """What matters of a reply so far."""

    tail: str  # see BlockList
    pending: bytes  # the start of a character
    visible: bool


class Rules(dict[int, int]):
    """Maps `state * vocabulary + token` to `next state * 256 + tokens still needed before the reply may end`."""

    def __init__(self, tokenizer: Tokenizer, block_list: BlockList) -> None:
        self._tokenizer, self._block_list, self._vocabulary = tokenizer, block_list, len(tokenizer)
        self._readings = [Reading(BlockList.START, b"", False)]
        self._states = {self._readings[START]: START}
        self._lock = threading.Lock()

    def advance(self, states: Ints, tokens: Ints) -> tuple[Ints, Ints]:
        """For states [...] and tokens [..., k]: the next states, and the tokens each still needs, or NEVER."""
        keys = (states[..., None] * self._vocabulary + tokens).ravel().tolist()
        found = np.fromiter(map(self.__getitem__, keys), np.int64, len(keys)).reshape(tokens.shape)
        return found >> 8, found & 255

    def __missing__(self, key: int) -> int:
        state, token = divmod(key, self._vocabulary)
        if token == EOS:
            found = NEVER if self._needs(self._readings[state]) else 0
        elif reading := self._read(self._readings[state], self._tokenizer.piece(token)):
            found = self._number(reading) << 8 | self._needs(reading)
        else:
            found = NEVER
        if len(self) >= TRANSITIONS_KEPT:
            self.clear()
        self[key] = found
        return found

    def _number(self, reading: Reading) -> int:
        with self._lock:
            if reading not in self._states:
                self._states[reading] = len(self._readings)
                self._readings.append(reading)
            return self._states[reading]

    def _read(self, reading: Reading, piece: bytes) -> Reading | None:
        data = reading.pending + piece
        try:
            text, used = codecs.utf_8_decode(data, "strict", False)
        except UnicodeDecodeError:
            return None
        if not piece or any(unicodedata.category(c) == "Cc" and c not in "\n\t" for c in text):
            return None
        tail = self._block_list.advance(reading.tail, text)
        visible = reading.visible or any(unicodedata.category(c)[0] not in "CMZ" for c in text)
        return None if tail is None else Reading(tail, data[used:], visible)

    def _needs(self, reading: Reading) -> int:
        if reading.pending:
            lead = reading.pending[0]
            return 2 + (lead >= 0xE0) + (lead >= 0xF0) - len(reading.pending)
        return int(not reading.visible or self._block_list.advance(reading.tail, " ") is None)
