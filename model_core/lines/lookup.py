"""Which of a speaker's lines answer a post."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np

from model_core.backbone.character import plain_key
from model_core.lines import encoder
from model_core.lines.index import VECTORS, Index
from model_core.lines.sheet import FALLBACK, SHEET, Found, Line, Sheet
from model_core.lines.wording import bare, subject, without_address
from model_core.personas import Choices, Value, fold, value_text
from model_core.runtime.runtime import Ints

FILES = (SHEET, VECTORS, encoder.GRAPH, encoder.TOKENIZER)
"""What lines add to a bundle."""
REMEMBERED = 1024  # posts
MARGIN = 0.1
"""A post this much closer to a line that the profile rules out is about that line, so no other answers it."""
SAME_SUBJECT = 0.3
UNLISTED = -1

Wanted = dict[int, int]
"""For the place of each attribute that a profile gives, the id of its value or UNLISTED."""


class Lookup:
    def __init__(self, folder: Path) -> None:
        self.sheet = sheet = Sheet.load(folder)
        self._index = Index.load(folder)
        self._embed = lru_cache(REMEMBERED)(
            encoder.SentenceEncoder(folder / encoder.GRAPH, folder / encoder.TOKENIZER).embed
        )
        self._rows = {
            speaker: np.array([row for row in rows if sheet.lines[row].cue != FALLBACK], int)
            for speaker, rows in sheet.rows.items()
        }
        self._by_cue: dict[tuple[str, str], list[int]] = {}
        for row, line in enumerate(sheet.lines):
            self._by_cue.setdefault((line.speaker, bare(line.cue)), []).append(row)
        self.attributes: dict[str, Choices] = {}
        self._values = np.zeros((len(sheet.attributes), len(sheet.lines)), np.int32)  # 0 is an empty cell
        for place, key in enumerate(sheet.attributes):
            column = [line.values[place] for line in sheet.lines]
            values = Choices(tuple({fold(value): value for value in column if value}.values()))
            self.attributes[key], self._values[place] = values, [values.find(value) or 0 for value in column]

    def wanted(self, profile: Mapping[str, Value] | None) -> Wanted:
        given = {plain_key(key): value for key, value in (profile or {}).items()}
        return {
            place: values.find(value_text(value)) or UNLISTED
            for place, (key, values) in enumerate(self.attributes.items())
            if (value := given.get(plain_key(key))) is not None
        }

    def nearest(self, post: str, speaker: str, wanted: Wanted, seed: int) -> Iterator[Found]:
        """The lines that the profile allows, closest first. A cue's own lines come without the encoder."""
        if speaker not in self._rows:
            return iter(())
        post = " ".join(post.split())
        asked = without_address(post, speaker)
        cue = next((text for text in (post, asked) if self._has_cue(speaker, text)), "")
        exact = [Found(1.0, line) for line in self._variants(speaker, cue, wanted, seed)]
        return _distinct(chain(exact, self._similar(asked, speaker, wanted, seed)))

    def fallbacks(self, speaker: str, wanted: Wanted, seed: int) -> list[Line]:
        return self._variants(speaker, FALLBACK, wanted, seed)

    def _has_cue(self, speaker: str, text: str) -> bool:
        return bare(text) != FALLBACK and (speaker, bare(text)) in self._by_cue

    def _similar(self, post: str, speaker: str, wanted: Wanted, seed: int) -> Iterator[Found]:
        vector, rows = self._embed(post), self._rows[speaker]
        allowed = self._allowed(rows, wanted)
        ranked, scores = self._index.nearest(vector, rows[allowed])
        if allowed.any() and not allowed.all():
            scores *= self._index.nearest(vector, rows[~allowed])[1][0] <= scores[0] + MARGIN
        if len(ranked) and self._asks_another(post, self.sheet.lines[ranked[0]]):
            scores *= 0
        seen: set[str] = set()
        for row, score in zip(ranked.tolist(), scores.tolist(), strict=True):
            if (cue := self.sheet.lines[row].cue) not in seen:
                seen.add(cue)
                yield from (Found(score, line) for line in self._variants(speaker, cue, wanted, seed))

    def _asks_another(self, post: str, line: Line) -> bool:
        """`How much is a horse?` is close to `How much is a sword?`, but must not get the sword's price."""
        asked, own = subject(post), subject(line.cue)
        said = set(re.findall(r"\w+", fold(f"{line.cue} {line.reply}")))
        if not asked or not own or said.intersection(asked):
            return False
        return bool(self._embed(" ".join(asked)) @ self._embed(" ".join(own)) < SAME_SUBJECT)

    def _allowed(self, rows: Ints, wanted: Wanted) -> np.ndarray:
        allowed = np.ones(len(rows), bool)
        for place, value in wanted.items():
            own = self._values[place][rows]
            allowed &= (own == 0) | (own == value)
        return allowed

    def _variants(self, speaker: str, cue: str, wanted: Wanted, seed: int) -> list[Line]:
        """The replies to a cue that suit the profile best, starting at the seed's."""
        rows = np.array(self._by_cue.get((speaker, bare(cue)), ()), int)
        lines = [self.sheet.lines[row] for row in rows[self._allowed(rows, wanted)]]
        if not lines:
            return []

        def suitability(line: Line) -> tuple[int, int, bool]:
            """Most values that were asked for, then fewest others, then the same punctuation."""
            asked = sum(bool(line.values[place]) for place in wanted)
            return asked, line.values.count(""), fold(line.cue) == fold(cue)

        best = max(map(suitability, lines))
        lines = list({line.reply: line for line in lines if suitability(line) == best}.values())
        start = seed % len(lines)
        return lines[start:] + lines[:start]


def _distinct(found: Iterable[Found]) -> Iterator[Found]:
    """Each reply once."""
    seen: set[str] = set()
    for one in found:
        if one.line.reply not in seen:
            seen.add(one.line.reply)
            yield one
