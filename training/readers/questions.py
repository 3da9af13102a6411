"""Signs that a table would be misread. Each stops the command and names the flag that settles it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from itertools import groupby

import numpy as np

from model_core.errors import PersonaError
from training.readers.columns import BOTH_LAYOUTS, Columns, either
from training.readers.grids import SAMPLE_ROWS, Grid
from training.readers.names import (
    ANNOTATIONS,
    ENDINGS,
    LABELS,
    LISTENER,
    NONE,
    USUAL,
    ends_as,
    plain,
    words_of,
)
from training.readers.source import Source
from training.readers.speech import named_speech
from training.readers.times import Clock
from training.readers.values import in_blocks, like_lists, like_names, like_speech, mostly, take_turns

EMPTY_MARKERS = ("NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL", "\\N")
ASKERS = {"player", "human", "customer", "say", "ask"}
TEMPLATE = re.compile(
    r"### ?(Human|Instruction|Response|Assistant)|\[/?INST\]|<\|\w+\|>|<start_of_turn>|<bot>:"
)
POSITIONS = {"turn", "turnid", "turnno", "turnnumber", "turnindex", "order", "seq", "sequence", "position"}
REPLY_IDS = {"replyto", "replytoid", "inreplyto", "inreplytoid", "parentid"}
OUTER_PARTS = {"chapter", "act", "book", "volume", "quest", "level", "movie", "film", "file"}


class Questions:
    def __init__(self, source: Source, grid: Grid, columns: Columns) -> None:
        self.source, self.grid, self.columns, self.settings = source, grid, columns, source.settings
        self.unused = [at for at in range(len(grid.header)) if at not in columns.used]

    def ask(self, names_in_text: bool) -> None:
        self._about_cells()
        if not self.columns.post:
            self._about_posts()
            self._about_conversations()
            self._about_order()
        if self.columns.speaker is None and not self.settings.speaker_column and not names_in_text:
            self._about_speakers()
        elif self.columns.speaker is not None:
            names = [name for name in self.grid.values(self.columns.speaker) if name not in EMPTY_MARKERS]
            if len(names) <= len(self.grid.sample) / 2:
                self.source.warn(
                    f"column {either(self.grid, [self.columns.speaker])} is empty or NA in many rows. "
                    "Fill in the names."
                )

    def _stop(self, positions: list[int], finding: str) -> None:
        if positions:
            raise PersonaError(f"In {self.source.path}, column {either(self.grid, positions)} {finding}")

    def _unused(self, test: Callable[[str, list[str]], bool]) -> list[int]:
        return [at for at in self.unused if test(self.grid.header[at], self.grid.values(at))]

    def _about_cells(self) -> None:
        named = self.settings.text_column or self.settings.response_column
        for at in (*self.columns.post, self.columns.text):
            values = self.grid.values(at)
            if like_lists(values) and not named:
                self._stop(
                    [at],
                    "holds lists or objects that were saved as text. Save the data as JSON Lines or Parquet. "
                    "To learn them as they stand, pass --text-column or --response-column.",
                )
            if not self.columns.post and not named and mostly(values, _holds_several_speeches):
                self._stop(
                    [at],
                    "holds a whole conversation in each cell. Give each turn a row, with the columns "
                    "conversation, speaker and text.",
                )
            for marker, count in Counter(value for value in values if value in EMPTY_MARKERS).items():
                if count > max(1, len(values) / 200) and not self.settings.na_value:
                    self._stop(
                        [at],
                        f"has {marker} in {count} of its first {len(values)} cells. Pass --na-value "
                        f"'{marker}' if that marks an empty cell, or --na-value {NONE} if it is said.",
                    )

    def _about_posts(self) -> None:
        if not self.settings.text_column:
            posts = self._unused(lambda name, values: _names_a_post(name) and like_speech(values))
            self._stop(posts, f"may hold what each row answers. {BOTH_LAYOUTS}")

    def _about_conversations(self) -> None:
        """A table may lack conversations, but must not lose them to a column with an unusual name."""
        if self.columns.conversation or self.settings.conversation_column:
            return
        likely = self._unused(
            lambda _, values: in_blocks(values) and (len(set(values)) > 1 or len(values) > SAMPLE_ROWS / 2)
        )
        self._stop(
            likely,
            "may tell conversations apart. Name it with --conversation-column, "
            f"or give that flag `{NONE}` if the file is one conversation.",
        )

    def _about_order(self) -> None:
        if replies := self._unused(lambda name, values: plain(name) in REPLY_IDS and bool(values)):
            self.source.warn(
                f"column {either(self.grid, replies)} is not followed: each row answers the one before it. "
                "A tree of replies is read from ConvoKit's format."
            )
        if not self.columns.time and not self.settings.time_column:
            backwards = self._unused(lambda name, values: _is_timed(name) and _runs_backwards(values))
            self._stop(
                backwards or [at for at in self.unused if self._is_shuffled(at)],
                f"is not in rising order. Pass --time-column to order the rows by it, "
                f"or give that flag `{NONE}`.",
            )

    def _is_shuffled(self, at: int) -> bool:
        """Whether a column numbers the turns of each conversation, and the rows do not follow it."""
        if plain(self.grid.header[at]) not in POSITIONS:
            return False
        numbers: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        for cells in self.grid.sample:
            if re.fullmatch(r"\d{1,9}", cells[at].strip()):
                numbers[tuple(cells[key] for key in self.columns.conversation)].append(int(cells[at]))
        return any(found != sorted(found) and len(set(found)) == len(found) for found in numbers.values())

    def _about_speakers(self) -> None:
        def likely(name: str, values: list[str]) -> bool:
            words = {*words_of(name)}
            if words & ENDINGS["speaker"] and not words & LISTENER and like_names(values):
                return True
            return not self.columns.post and not words & ANNOTATIONS and take_turns(values)

        self._stop(
            self._unused(likely),
            f"may hold the speakers. Name it with --speaker-column, or give that flag `{NONE}`.",
        )
        if names := self._unused(lambda _, values: like_names(values) and mostly(values, str.istitle)):
            self.source.warn(
                f"no speakers were found. If column {either(self.grid, names)} holds them, "
                "pass --speaker-column."
            )

    def restart_check(self) -> Callable[[Hashable, list[str]], None] | None:
        """A check for each row, in a table where ids might start again, as scenes do in each chapter."""
        if self.columns.post or not self.columns.conversation or self.settings.conversation_column:
            return None
        outer = self._unused(lambda name, values: in_blocks(values) or _names_a_part(name, values))
        parts = [at for at in outer if _names_a_part(self.grid.header[at], self.grid.values(at))]
        seen: dict[Hashable, list[str]] = {}
        previous: Hashable = None

        def check(key: Hashable, cells: list[str]) -> None:
            nonlocal previous
            values = [cells[at].strip() for at in outer]
            if (before := seen.setdefault(key, values)) != values:
                for at, old, new in zip(outer, before, values, strict=True):
                    if old and new and old != new and (key != previous or at in parts):
                        inner = self.grid.header[self.columns.conversation[0]]
                        self._stop(
                            [at],
                            f"changes while {inner!r} repeats. Pass --conversation-column "
                            f"'{self.grid.header[at]}+{inner}' if the ids start again, or else '{inner}'.",
                        )
                seen[key] = values
            previous = key

        return check if outer else None


def _names_a_post(name: str) -> bool:
    words = words_of(name)
    return ends_as(name, "post") or (bool(ASKERS & {*words}) and words[-1] not in LABELS)


def _names_a_part(name: str, values: list[str]) -> bool:
    """Such as `chapter`. An `act` that changes back and forth is a dialogue act."""
    runs = sum(1 for _ in groupby(values))
    return bool(OUTER_PARTS & {*words_of(name)}) and runs == len(set(values)) < len(values)


def _holds_several_speeches(text: str) -> bool:
    return (
        bool(TEMPLATE.search(text)) or sum(named_speech(line) is not None for line in text.splitlines()) > 1
    )


def _is_timed(name: str) -> bool:
    return plain(name) in USUAL["time"] or bool({"time", "timestamp", "date"} & {*words_of(name)})


def _runs_backwards(values: list[str]) -> bool:
    clock = Clock()
    if not all(map(clock.add, values[:100])) or not (readings := clock.readings()):
        return False
    steps = np.diff(readings[0])
    return int(np.sum(steps < 0)) > max(1, 4 * int(np.sum(steps > 0)))
