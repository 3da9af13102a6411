"""What a model's own replies are like: how varied, and how often copied from its training data."""

import re
from collections.abc import Sequence

import numpy as np

from training.corpus.corpus import Pairs
from training.evaluation.estimates import Estimate, Statistic, bootstrap, by_halves

LONG = 8  # tokens; anyone's shorter replies repeat the training data by chance
SCANNED = 1 << 18  # training replies compared at a time
UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # kana and Chinese characters
WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]|(?<=\w)['’](?=\w))+")


def variety_figures(replies: Sequence[str]) -> dict[str, Estimate]:
    words = [WORD.findall(reply.casefold()) for reply in replies]
    kinds = np.unique(replies, return_inverse=True)[1]
    # The reply is chosen once. The largest share in each resample would be inflated by its repeats.
    commonest = kinds == np.bincount(kinds).argmax()
    figures = {"commonest_reply": bootstrap(lambda rows: commonest[rows].mean(), len(kinds))}
    for n in (1, 2):
        if any(len(reply) >= n for reply in words):
            figures[f"distinct_{n}"] = by_halves(_distinct(words, n), len(words))
    return figures


def _distinct(replies: Sequence[Sequence[str]], n: int) -> Statistic:
    """Different n-grams as a share of all n-grams. None spans two replies."""
    numbers: dict[tuple[str, ...], int] = {}
    owners, grams = np.array(
        [
            (row, numbers.setdefault(tuple(words[at : at + n]), len(numbers)))
            for row, words in enumerate(replies)
            for at in range(len(words) - n + 1)
        ]
    ).T

    def share(rows: np.ndarray) -> float:
        chosen = grams[np.isin(owners, rows)]
        return float(np.count_nonzero(np.bincount(chosen)) / max(len(chosen), 1))

    return share


def copy_figures(replies: Sequence[Sequence[int]], train: Pairs) -> dict[str, Estimate]:
    """The share of long replies that are, token for token, a reply of the training pairs."""
    long = [tuple(reply) for reply in replies if len(reply) >= LONG]
    if not long:
        return {}
    wanted, found = set(long), set()
    for at in range(0, len(train), SCANNED):
        turns = train.replies[at : at + SCANNED]
        starts, ends = train.offsets[turns], train.offsets[turns + 1]
        for length in set(map(len, wanted)):
            rows = train.tokens[starts[ends - starts == length, None] + np.arange(length)]
            found |= wanted.intersection(map(tuple, rows.tolist()))
    copied = np.array([reply in found for reply in long])
    return {"copied": bootstrap(lambda rows: copied[rows].mean(), len(long))}
