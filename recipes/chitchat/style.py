"""Three measurable traits of a text. They label the demo's speakers, and they score its replies."""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from statistics import fmean

MIN_TURNS = 20  # a mean over fewer turns says more about the topic than about the speaker


def wordiness(text: str) -> float:
    """The number of words."""
    return float(len(text.split()))


def excitement(text: str) -> float:
    """1 when the text has an exclamation mark, else 0."""
    return float("!" in text)


def formality(text: str) -> float:
    """0, 0.5 or 1: half for opening with a capital, half for closing with punctuation."""
    opens = re.match(r"\W*[A-Z]", text) is not None
    closes = re.search(r"[.?!][\"')]*$", text) is not None
    return (opens + closes) / 2


TRAITS: dict[str, tuple[Callable[[str], float], tuple[str, str, str]]] = {
    "wordiness": (wordiness, ("terse", "medium", "wordy")),
    "excitement": (excitement, ("calm", "lively", "excited")),
    "formality": (formality, ("casual", "neutral", "formal")),
}


def label_speakers(replies: Mapping[str, Sequence[str]]) -> dict[str, dict[str, str]]:
    """Each speaker's level of each trait; speakers with too few replies get none."""
    known = {speaker: texts for speaker, texts in replies.items() if len(texts) >= MIN_TURNS}
    labels: dict[str, dict[str, str]] = {speaker: {} for speaker in replies}
    for trait, (_, levels) in TRAITS.items():
        ranked = sorted(known, key=lambda speaker: (_score(trait, known[speaker]), speaker))
        for speaker, third in zip(ranked, _thirds([len(known[s]) for s in ranked]), strict=True):
            labels[speaker][trait] = levels[third]
    return labels


def _score(trait: str, texts: Sequence[str]) -> float:
    if trait == "formality":
        # "!" closes a sentence too, so counting those texts would make every excited speaker formal.
        texts = [text for text in texts if not excitement(text)] or texts
    return fmean(map(TRAITS[trait][0], texts))


def _thirds(weights: Sequence[int]) -> list[int]:
    """For each item in order, the third of the total weight in which its middle lies."""
    cuts = [sum(weights) / 3, 2 * sum(weights) / 3]
    return [bisect_right(cuts, end - own / 2) for end, own in zip(accumulate(weights), weights, strict=True)]
