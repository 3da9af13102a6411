"""What counts as a loop. A repeat is allowed where the model is sure of it, but not without end."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from model_core.decoding.words import stands_alone

NEAR = 4  # words
LONG = 6  # letters
STRETCH = 5  # characters
MOST_DIGITS = 40
RUN = re.compile(r"\W{6,}$|\S{6,}$")


class Repeat(NamedTuple):
    words: int
    """How many of the last words it takes up."""
    endless: bool
    """It comes for the third time."""


@lru_cache(1 << 14)
def repeated_words(words: tuple[str, ...]) -> Repeat | None:
    """The repeat that the last word completes. `words` are in lower case."""
    word = words[-1]
    if word not in words[:-1] or stands_alone(word[0]):
        return None
    *earlier, pair = pairs = list(pairwise(words))
    if earlier.count(pair) > 1 and (
        words[-4:-2] == pair or list(pairwise(pairs)).count((earlier[-1], pair)) > 2
    ):
        return Repeat(2, True)
    if word.isdigit():
        return None
    if pair in earlier and (earlier[-1], pair) in pairwise(earlier):
        return Repeat(3, False)
    if pair in earlier[-NEAR:]:
        return Repeat(2, False)  # "I do, I do", where "of the ... of the" is fine
    if word == words[-2] or (len(word) >= LONG and (word in words[-NEAR - 1 : -1] or words.count(word) > 2)):
        return Repeat(1, False)  # "would would", and "tennis, hiking, tennis"
    return None


def repeated_characters(text: str) -> Repeat | None:
    """Within a word, a run of punctuation or a script without spaces: "hahahaha" or "!!!!!!"."""
    stretch = text[-STRETCH:]
    if stretch not in text[:-1] or not (run := RUN.search(text)):
        return None
    if stretch.isdigit() and len(run[0]) <= MOST_DIGITS:
        return None
    count = sum(run[0].startswith(stretch, place) for place in range(len(run[0])))
    return Repeat(0, count > STRETCH) if count > 1 else None
