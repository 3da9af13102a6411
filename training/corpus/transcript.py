"""All turns of all sources: a few numbers each in memory, their texts in a temporary file."""

import marshal
import zlib
from array import array
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from training.corpus.held_back import CONTACT_DETAILS
from training.privacy.contact_details import has_contact_details
from training.readers.source import NOBODY, PREVIOUS, Attributes, Source, Times, Turn

Ints = NDArray[np.integer]
Flags = NDArray[np.bool_]
SpeakerRecord = tuple[str, Attributes]

CHUNK_TURNS = 50_000
CHUNK_CHARACTERS = 4_000_000
LONGEST_TURN = 100_000
LONGEST_NAME = 200


class Transcript:
    """Each array has one entry for each turn, in the order of reading."""

    def __init__(self, spool: IO[bytes]) -> None:
        self.voices: dict[SpeakerRecord, int] = {}
        """A number for each distinct speaker, as spelled, with the attributes that their line gave."""
        self._spool = spool
        self._chunks = 0
        self._sources: list[tuple[int, Source]] = []
        self._conversations = 0
        self._conversation, self._parent, self._voice = array("i"), array("i"), array("i")
        self._line, self._checksum, self._length = array("I"), array("I"), array("i")
        self._learned = array("b")

    def __len__(self) -> int:
        return len(self._line)

    def add(self, source: Source, turns: Iterable[Turn]) -> None:
        first = len(self)
        self._sources.append((first, source))
        latest: dict[Hashable, int] = {}
        texts: list[str] = []
        characters = 0
        for index, (key, line, speaker, raw, attributes, answers, learned) in enumerate(turns, first):
            previous = latest.get(key, NOBODY)
            latest[key] = index
            self._conversations += previous == NOBODY
            self._conversation.append(
                self._conversations - 1 if previous == NOBODY else self._conversation[previous]
            )
            self._parent.append(
                previous if answers == PREVIOUS else NOBODY if answers == NOBODY else first + answers
            )
            if (voice := self.voices.get((speaker, attributes))) is None:
                if problem := _overlong(speaker, attributes):
                    source.malformed(line, problem)
                    speaker, attributes, raw = "", (), None
                voice = self.voices.setdefault((speaker, attributes), len(self.voices))
            self._voice.append(voice)
            self._learned.append(learned)
            text = _usable(raw, source, line)
            self._line.append(line)
            self._length.append(len(text))
            self._checksum.append(zlib.crc32(text.encode()))
            texts.append(text)
            characters += len(text)
            if len(texts) == CHUNK_TURNS or characters > CHUNK_CHARACTERS:
                self._write(texts)
                texts, characters = [], 0
        self._write(texts)
        if source.times is not None:
            self._order_by_time(first, source.times)

    def _order_by_time(self, first: int, times: Times) -> None:
        """Make each turn from `first` on answer the one before it in time, in its conversation."""
        conversation, rows = self.conversation[first:], np.arange(len(times))
        order = np.argsort(conversation, kind="stable")
        steps = np.diff(times[order])[np.diff(conversation[order]) == 0]
        newest_first = np.sum(steps < 0) > np.sum(steps > 0)  # then so are rows with equal times
        order = np.lexsort((-rows if newest_first else rows, times, conversation))
        follows = np.diff(conversation[order], prepend=NOBODY) == 0
        np.asarray(self._parent)[first + order] = np.where(follows, first + np.roll(order, 1), NOBODY)

    def _write(self, texts: list[str]) -> None:
        self._spool.write(marshal.dumps(marshal.dumps(texts)))  # as one bytes object, it loads in one read
        self._chunks += 1

    @property
    def conversation(self) -> Ints:
        return np.asarray(self._conversation)

    @property
    def voice(self) -> Ints:
        return np.asarray(self._voice)

    @property
    def checksum(self) -> Ints:
        return np.asarray(self._checksum)

    @property
    def length(self) -> Ints:
        """In characters: 0 for a dropped turn."""
        return np.asarray(self._length)

    @property
    def learned(self) -> Flags:
        return np.asarray(self._learned).view(np.bool_)

    def parents(self) -> Ints:
        """The turn that each turn answers, or NOBODY, also where either of the two was dropped."""
        parent, kept = np.asarray(self._parent), self.length > 0
        return np.where(kept & kept[parent], parent, NOBODY)

    def chunks(self) -> Iterator[list[str]]:
        self._spool.seek(0)
        for _ in range(self._chunks):
            yield marshal.loads(marshal.load(self._spool))

    def texts(self, turns: Ints) -> list[str]:
        """The texts of some turns, in one pass over all."""
        order = np.argsort(turns)
        wanted, found, start = turns[order], [""] * len(turns), 0
        for chunk in self.chunks():
            low, high = np.searchsorted(wanted, [start, start + len(chunk)])
            for place, turn in zip(order[low:high].tolist(), wanted[low:high].tolist(), strict=True):
                found[place] = chunk[turn - start]
            start += len(chunk)
        return found

    def count_by_source(self, turns: Ints) -> list[int]:
        """How many of some turns, given in rising order, each source has."""
        starts = np.searchsorted(turns, [first for first, _ in self._sources])
        counts: list[int] = np.diff(starts, append=len(turns)).tolist()
        return counts

    def drop(self, reason: str, turns: Ints) -> None:
        """Count turns as dropped, each in its source."""
        for turn in map(int, turns):
            _, source = self._sources[bisect_right(self._sources, turn, key=lambda entry: entry[0]) - 1]
            source.drop(reason, self._line[turn])


def _overlong(speaker: str, attributes: Attributes) -> str | None:
    if len(speaker) > LONGEST_NAME:
        return f"the speaker's name has {len(speaker):,} characters, and the limit is {LONGEST_NAME}"
    for key, value in attributes:
        if len(value) > LONGEST_TURN:
            return f"{key[:40]!r} has {len(value):,} characters, and the limit is {LONGEST_TURN:,}"
    return None


def _usable(raw: str | None, source: Source, line: int) -> str:
    """A turn's text on one line with single spaces, or "" once it has been counted as dropped."""
    if raw is None:
        return ""
    if len(raw) > LONGEST_TURN:
        source.drop("text too long", line)
        return ""
    tidy = raw.isprintable() and "  " not in raw  # the usual case, which need not be split into words
    text = raw.strip() if tidy else " ".join(raw.replace("\0", "").split())
    if not text:
        source.drop("empty text", line)
    elif not source.settings.keep_contact_details and has_contact_details(text):
        source.drop(CONTACT_DETAILS, line)
        return ""
    return text
