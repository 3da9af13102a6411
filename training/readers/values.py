"""What the first values of a column look like."""

import re
from collections.abc import Callable
from itertools import groupby

from training.readers.grids import NESTED

NAME = re.compile(r"(?=.*[^\W\d_])[^\s,!?。、！？]{1,40}( [^\s,!?]{1,40}){0,3}(?<![.…])")
NO_SPACES = re.compile(r"[\u0e00-\u0eff\u3000-\u9fff]")
WRITTEN_LIST = re.compile(r"""(?s)\[\s*["'{\[].*\]|\{\s*["'].*\}""")


def mostly(values: list[str], test: Callable[[str], object]) -> bool:
    return sum(map(bool, map(test, values))) > len(values) / 2


def like_names(values: list[str]) -> bool:
    """Few words, and some of them come again."""
    return len(set(values)) < len(values) and NESTED not in values and mostly(values, NAME.fullmatch)


def like_speech(values: list[str]) -> bool:
    """Sentences, as opposed to names, numbers, ids and labels."""
    if len(set(values)) == len(values) and mostly(values, str.isalpha):
        return True
    sentences = [value for value in values if _is_sentence(value)]
    return len(sentences) > len(values) / 4 and not (
        like_names(values) and len(set(values)) <= len(values) / 2
    )


def _is_sentence(value: str) -> bool:
    worded = " " in value or value.endswith((".", "!", "?")) or NO_SPACES.search(value) is not None
    return worded and sum(map(str.isalpha, value)) > sum(map(str.isdigit, value))


def take_turns(values: list[str]) -> bool:
    """Names that mostly change from one row to the next."""
    changes = sum(1 for _ in groupby(values))
    return like_names(values) and len(values) / 2 < changes > len(set(values)) and not like_speech(values)


def in_blocks(values: list[str]) -> bool:
    """Each value fills one run of rows, as a chapter's number does."""
    runs = [value for value, _ in groupby(values)]
    return bool(values) and len(runs) == len(set(runs)) <= len(values) / 2


def like_lists(values: list[str]) -> bool:
    """Lists or objects that were saved as text, as pandas saves them to CSV."""
    return mostly(values, WRITTEN_LIST.fullmatch)
