"""From a sheet to its index."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from model_core.lines.encoder import SentenceEncoder
from model_core.lines.index import NO_INTENT, Index, quantized
from model_core.lines.sheet import Line
from model_core.lines.wording import without_address

INTENTS = Path(__file__).with_name("everyday_english.txt")
SAME_INTENT = 0.8
"""The cosine with one of an intent's wordings from which a cue expresses that intent."""


def read_intents() -> list[list[str]]:
    lines = INTENTS.read_text(encoding="utf-8").splitlines()
    return [[wording.strip() for wording in line.split("|")] for line in lines if not line.startswith("#")]


def build_index(lines: list[Line], encoder: SentenceEncoder, intents: list[list[str]]) -> Index:
    """A line's row depends on that line alone, so adding others changes no score."""
    embed = lru_cache(1 << 14)(encoder.embed)
    index = Index(
        cues=np.zeros((len(lines), encoder.size), np.int8),
        replies=np.zeros((len(lines), encoder.size), np.int8),
        intents=np.full(len(lines), NO_INTENT),
        wordings=np.array([embed(wording) for intent in intents for wording in intent]),
        starts=np.cumsum([0, *map(len, intents[:-1])]),
    )
    for row, line in enumerate(lines):
        cue = embed(without_address(line.cue, line.speaker))
        index.cues[row], index.replies[row] = quantized(cue), quantized(embed(line.reply))
        if (similarities := index.intent_similarities(cue)).max() >= SAME_INTENT:
            index.intents[row] = similarities.argmax()
    return index
