"""What a writer should look at before a sheet ships."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from model_core.decoding.blocklist import BlockList
from model_core.lines.index import Index, restored
from model_core.lines.sheet import FALLBACK, Line, Sheet
from model_core.lines.wording import bare
from model_core.personas import fold

COLLISION = 0.9
"""The cosine from which a reworded post could go to either of two lines."""
MAX_COLLISIONS = 50
BLOCK = 256  # lines compared with the rest at a time


def review(sheet: Sheet, index: Index, block_list: BlockList) -> Iterator[str]:
    for line in sheet.lines:
        if block_list.blocks(line.reply):
            yield f"{_whose(line)}the block list would stop {line.reply!r}. It ships as written."
    collisions = _collisions(sheet, index)
    for one, other in islice(collisions, MAX_COLLISIONS):
        yield f"{_whose(one)}the cues {one.cue!r} and {other.cue!r} collide, and their replies differ."
    if next(collisions, None):
        yield f"More cues collide than these {MAX_COLLISIONS}."
    if "" in sheet.rows and len(sheet.rows) > 1:
        rows = sheet.rows[""]
        yield (
            f"{len(rows):,} of the lines have no speaker, such as {sheet.lines[rows[0]].reply!r}. "
            "They answer only requests that name none."
        )


def _whose(line: Line) -> str:
    return f"{line.speaker}: " if line.speaker else ""


def _collisions(sheet: Sheet, index: Index) -> Iterator[tuple[Line, Line]]:
    """One cue with several replies is no collision, nor are two cues that their attributes keep apart."""
    for rows in sheet.rows.values():
        first: dict[tuple[str, tuple[str, ...]], int] = {}
        replies: dict[int, set[str]] = {}
        for row in rows:
            if (line := sheet.lines[row]).cue != FALLBACK:
                replies.setdefault(first.setdefault((fold(line.cue), line.values), row), set()).add(
                    line.reply
                )
        cues = list(replies)
        vectors = restored(index.cues[cues])
        for start in range(0, len(cues), BLOCK):
            close = vectors[start : start + BLOCK] @ vectors[start:].T >= COLLISION
            for pair in np.argwhere(close) + start:
                one, other = (cues[place] for place in pair)
                if (
                    one < other
                    and replies[one] != replies[other]
                    and _compete(sheet.lines[one], sheet.lines[other])
                ):
                    yield sheet.lines[one], sheet.lines[other]


def _compete(one: Line, other: Line) -> bool:
    if bare(one.cue) == bare(other.cue):  # then the attributes choose, wherever they differ
        return one.values == other.values
    return all(not a or not b or fold(a) == fold(b) for a, b in zip(one.values, other.values, strict=True))
