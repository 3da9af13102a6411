"""Times as apps, databases and spreadsheets write them, in any locale's order."""

import math
import re
import warnings
from array import array
from datetime import UTC, date, datetime
from functools import lru_cache

import numpy as np

from training.readers.source import Times

DATE = r"(\d{1,4})\s?[./年-]\s?(\d{1,2})\s?[./月-]\s?(\d{1,4})(?!\d)"
CLOCK = r"(\d{1,2})(?:[:.]|\s?h\s?)(\d\d)(?:[:.](\d\d))?"
STAMP = re.compile(rf"{DATE}(?:(\D{{1,16}}){CLOCK})?(\D{{0,16}})")
MORNING = re.compile(
    r"(?i)\ba\.?\s?m\b|vorm|morgens|nachts|madrugada|manhã|π\.?μ|öö|ص|上午|凌晨|[清早][晨上]|午前|오전"
)
AFTERNOON = re.compile(
    r"(?i)\bp\.?\s?m\b|nachm|abends|mittags|tarde|noite|μ\.?μ|ös|م|[中下]午|[晚傍][上晚]|午後|오후"
)
NUMBER = re.compile(r"\d{1,20}(\.\d+)?")
EPOCH = date(1970, 1, 1)
EPOCH_SECONDS = (1e8, 1e11)
"""Below these a number is no date. Above them it counts milliseconds, or less."""
DAY = 86_400

Readings = tuple[float, float, float]
"""Seconds since 1970 with the day, the month and the year taken to come first. NaN where that is no date."""


class Clock:
    """The times of one file. Whether 03/04 is in March shows only in all of them together."""

    def __init__(self) -> None:
        self._seconds = array("d")

    def add(self, text: str) -> bool:
        """Whether the text is a time. If it is not, the time before it is repeated."""
        found = parse_time(text)
        self._seconds.extend(found or self._seconds[-3:] or (0, 0, 0))
        return found is not None

    def readings(self) -> list[Times]:
        """Each way to read all of the times. The one that the file follows most closely comes first."""
        day, month, year = np.asarray(self._seconds).reshape(-1, 3).T
        valid = [times for times in (day, month) if not np.isnan(times).any()]
        if not valid and not np.isnan(year).any():
            return [year]
        return sorted(valid, key=lambda times: (disorder(times), np.abs(np.diff(times)).sum()))


def disorder(times: Times) -> int:
    """How many steps go against the direction of most."""
    steps = np.diff(times)
    return int(min(np.sum(steps < 0), np.sum(steps > 0)))


def is_dated(text: str) -> bool:
    """Whether a text tells the day, unlike a duration or a time of day."""
    return (found := parse_time(text)) is not None and not any(abs(time) < EPOCH_SECONDS[0] for time in found)


def parse_time(text: str) -> Readings | None:
    text = text.strip()
    if NUMBER.fullmatch(text):
        seconds = float(text)
        while seconds > EPOCH_SECONDS[1]:
            seconds /= 1000
        return seconds, seconds, seconds
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        if found := STAMP.fullmatch(text):
            return _numeric(found)
        if (worded := _worded(text)) is None:
            return None
        moment = worded
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return seconds, seconds, seconds


def _numeric(found: re.Match[str]) -> Readings | None:
    first, second, third, before, hours, minutes, seconds, after = found.groups("0")
    hour, words = int(hours), f"{before} {after}"
    if AFTERNOON.search(words):
        hour = hour % 12 + 12
    elif MORNING.search(words):
        hour %= 12
    clock = 3600 * hour + 60 * int(minutes) + int(seconds)
    by_year = _midnight(first, second, third) + clock
    if len(first) == 4:
        return None if math.isnan(by_year) else (by_year, by_year, by_year)
    readings = _midnight(third, second, first) + clock, _midnight(third, first, second) + clock, by_year
    return None if all(map(math.isnan, readings)) else readings


@lru_cache(maxsize=4096)
def _midnight(year: str, month: str, day: str) -> float:
    try:
        return (date(int(year) + (2000 if len(year) < 3 else 0), int(month), int(day)) - EPOCH).days * DAY
    except ValueError:
        return math.nan


def _worded(text: str) -> datetime | None:
    """A time with an English month's name, or a time of day alone."""
    from dateutil import parser

    if len(text) > 60 or not any(map(str.isdigit, text)):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # an unknown zone is taken for UTC
            moment: datetime = parser.parse(text, default=datetime(1970, 1, 1))
            moment.utcoffset()  # raises for an offset of a day or more
    except (ValueError, OverflowError):
        return None
    return moment
