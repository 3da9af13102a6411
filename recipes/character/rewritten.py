"""Chit-Chat posts with model-written replies, which follow the post more closely than most real ones do.

A file of them has a line for each: the key of the turns that were answered, a tab and the reply.
"""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from recipes.character.chat import PAIRS_A_PERSONA, Pair, bystander
from recipes.character.phrases import Phrases
from recipes.character.records import Record, record


def key_of(turns: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(turns).encode()).hexdigest()[:10]


def rewritten_records(
    pairs: Sequence[Pair], phrases: Phrases, wanted: int, file: str = "chat_replies.tsv"
) -> Iterator[Record]:
    """When more are wanted than there are, they come again under other profiles."""
    lines = Path(__file__).with_name(file).read_text(encoding="utf-8").splitlines()
    replies = dict(line.split("\t") for line in lines)
    asked = {key_of(turns): turns for pair in pairs for turns in ([pair.post], [*pair.earlier, pair.post])}
    keys = [key for key in replies if key in asked]
    drawn = [
        key for _ in range(0, wanted, max(len(keys), 1)) for key in phrases.random.sample(keys, len(keys))
    ]
    for start in range(0, min(wanted, len(drawn)), PAIRS_A_PERSONA):
        persona = bystander(phrases)
        for key in drawn[start : start + PAIRS_A_PERSONA]:
            *earlier, post = asked[key]
            yield record(persona, [(post, replies[key])], earlier)
