"""Questions about profiles whose keys and wordings recipes/character never uses. All are model-written.

Tune on `valid` and report `test`. In facts_SPLIT.txt a blank line parts the characters. The first line of
each is its profile, as `key: value; key: value`. Each other line is `post => answer|answer`, or only a post,
which asks for a name or number that the profile lacks.
"""

from pathlib import Path
from typing import Literal, NamedTuple


class Question(NamedTuple):
    profile: dict[str, str]
    post: str
    expected: tuple[str, ...]
    """A right reply has one of these as whole words, in any case. Empty when the profile lacks the fact."""


def questions(split: Literal["valid", "test"]) -> list[Question]:
    text = Path(__file__).with_name(f"facts_{split}.txt").read_text(encoding="utf-8")
    found = []
    for character in text.strip().split("\n\n"):
        fields, *lines = character.splitlines()
        profile = dict(field.split(": ", 1) for field in fields.split("; "))
        for line in lines:
            post, _, answers = line.partition(" => ")
            found.append(Question(profile, post, tuple(answers.split("|")) if answers else ()))
    return found
