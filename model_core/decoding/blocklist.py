"""Words and phrases that no reply may contain."""

import hashlib
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Self

from model_core.errors import PersonaError

BUILT_IN = Path(__file__).with_name("blocked_english.txt")
UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


@lru_cache(1 << 14)
def _plain(character: str) -> str:
    """Lower case, with a space for punctuation. A symbol, or a letter of an unspaced script, is a word."""
    plain = ""
    for part in unicodedata.normalize("NFKD", character).casefold():
        category = unicodedata.category(part)
        if category == "So" or unicodedata.name(part, "").startswith(UNSPACED):
            plain += f" {part} "
        elif category[0] in "LNM":
            plain += part
        elif category != "Cf":  # an invisible character does not split a word
            plain += " "
    return plain


class BlockList:
    """Matches whole words, whatever their case. It reads a text a piece at a time, remembering a `tail`:
    the longest end of that text that could still grow into an entry."""

    START = " "

    def __init__(self, entries: Iterable[str]) -> None:
        words = ("".join(map(_plain, entry)).split() for entry in entries)
        self._entries = {f" {' '.join(entry)} " for entry in words if entry}
        self._starts = {entry[:end] for entry in self._entries for end in range(len(entry))} | {"", " "}
        self.digest = hashlib.sha256("\n".join(sorted(self._entries)).encode()).hexdigest()

    @classmethod
    def read(cls, replacement: Path | None = None, extra: Path | None = None) -> Self:
        """Files hold an entry a line. A line that starts with # is a comment."""
        lines: list[str] = []
        for path in filter(None, (replacement or BUILT_IN, extra)):
            try:
                lines += Path(path).read_text(encoding="utf-8-sig").splitlines()
            except (OSError, UnicodeDecodeError) as error:
                raise PersonaError(f"The block list {path} cannot be read as UTF-8 text: {error}") from error
        return cls(line for line in lines if not line.lstrip().startswith("#"))

    def advance(self, tail: str, text: str) -> str | None:
        """The tail after more text, or None if that text completes an entry."""
        for character in "".join(map(_plain, text)):
            if character == " " and tail.endswith(" "):
                continue
            tail += character
            ends = [tail[start:] for start in range(len(tail) + 1)]
            if not self._entries.isdisjoint(ends):
                return None
            tail = next(end for end in ends if end in self._starts)
        return tail

    def blocks(self, text: str) -> bool:
        return self.advance(self.START, text + " ") is None
