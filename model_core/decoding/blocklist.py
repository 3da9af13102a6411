"""Words and phrases that no reply may contain."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Self

from model_core.decoding.words import spaced
from model_core.errors import PersonaError

BUILT_IN = Path(__file__).with_name("blocked_english.txt")
SPARED = Path(__file__).with_name("spared_english.txt")

Words = tuple[str, ...]


class BlockList:
    """Matches whole words, whatever their case.

    One of `soft` is allowed within one of the `spared` phrases. A word there with a capital must have it.
    """

    def __init__(self, entries: Iterable[str], soft: Iterable[str] = (), spared: Iterable[str] = ()) -> None:
        firm, self._spared = _phrases(entries, str.casefold), _phrases(spared, str)
        self._soft = _phrases(soft, str.casefold) - firm
        self._by_first: dict[str, list[Words]] = defaultdict(list)
        for entry in firm | self._soft:
            self._by_first[entry[0]].append(entry)
        self.first_words = frozenset(self._by_first)
        described = repr([sorted(each) for each in (firm, self._soft, self._spared)])
        self.digest = hashlib.sha256(described.encode()).hexdigest()

    @classmethod
    def read(cls, replacement: Path | None = None, extra: Path | None = None) -> Self:
        """Nothing is spared from an operator's own entries."""
        own = [line for path in (replacement, extra) if path for line in _lines(path)]
        return cls(own) if replacement else cls(own, _lines(BUILT_IN), _lines(SPARED))

    def blocks(self, text: str, whole: bool = True) -> bool:
        """Unless the text is `whole`, its last word may still grow, and a spared phrase be completed."""
        plain = spaced(text)
        words = plain.split()
        folded = tuple(word.casefold() for word in words)
        known = len(words) - (not whole and not plain.endswith(" "))
        return any(
            entry not in self._soft or not self._is_spared(words, start, len(entry), known, whole)
            for start, word in enumerate(folded[:known])
            for entry in self._by_first.get(word, ())
            if folded[:known][start : start + len(entry)] == entry
        )

    def _is_spared(self, words: Sequence[str], start: int, length: int, known: int, whole: bool) -> bool:
        def fits(place: int, wanted: str) -> bool:
            if place >= len(words):
                return not whole
            word = words[place].casefold() if wanted.islower() else words[place]
            return word == wanted if place < known else wanted.startswith(word)

        return any(
            all(fits(place, wanted) for place, wanted in enumerate(phrase, first))
            for phrase in self._spared
            for first in range(max(0, start + length - len(phrase)), start + 1)
        )


def _phrases(lines: Iterable[str], case: Callable[[str], str]) -> set[Words]:
    return {words for line in lines if (words := tuple(case(spaced(line)).split()))}


def _lines(path: Path) -> list[str]:
    """A file holds an entry a line. A line that starts with # is a comment."""
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise PersonaError(f"The block list {path} cannot be read as UTF-8 text: {error}") from error
    return [line for line in lines if not line.lstrip().startswith("#")]
