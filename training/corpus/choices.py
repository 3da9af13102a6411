"""From the values seen in a column to the labels that a model learns."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from model_core.errors import PersonaError
from model_core.personas import OTHER, Choices, fold

WITH_COMMA = re.compile(r"-?[\d.]+(,[\d.]+)+")
FEW_NUMBERS = 12
"""A numeric column with no more values than this is a scale or a code, and is left as it is."""


@dataclass(frozen=True)
class LabelRules:
    name: str
    most: int
    least_replies: int
    merges: Mapping[str, str]
    edges: Sequence[float] = ()
    buckets: int = 0
    """0 for names, which are never numbers."""


def choose(counts: Mapping[str, int], rules: LabelRules, base: Choices) -> Choices:
    """Extend `base` so that it finds every value, given the number of replies of each spelling."""
    if not base.labels:
        base = _buckets(sorted(set(rules.edges)) or _quantiles(counts, rules))
    new = by_commonest_spelling({name: n for name, n in counts.items() if not _known(name, base)})
    kept = [name for name, count in new if count >= rules.least_replies and fold(name) != OTHER][: rules.most]
    named = {fold(name) for name in kept}
    rest = {fold(name) for name, _ in new} - named
    if rest and not _known(OTHER, base):
        kept.append(next((name for name, _ in new if fold(name) == OTHER), OTHER))
    labels = (*base.labels, *kept)
    aliases = {alias: label for alias, label in base.aliases.items() if alias not in named}
    aliases |= dict.fromkeys(sorted(rest - {OTHER}), OTHER)
    folded = Choices(labels, aliases, base.edges)
    renamed = {old: labels[found - 1] for old, name in rules.merges.items() if (found := folded.find(name))}
    return Choices(labels, aliases | renamed, base.edges)


def _known(name: str, base: Choices) -> bool:
    """Whether `base` has a place for a name. One that it folded away may earn a label of its own now."""
    return base.find(name) is not None and base.aliases.get(fold(name)) != OTHER


def by_commonest_spelling(counts: Mapping[str, int]) -> list[tuple[str, int]]:
    """Each name with the count of all its spellings, commonest first."""
    spelling: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for name, count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        totals[spelling.setdefault(fold(name), name)] += count
    return sorted(totals.items(), key=lambda item: (-item[1], fold(item[0])))


def _quantiles(counts: Mapping[str, int], rules: LabelRules) -> list[float]:
    """Edges that share the replies out evenly, if the values are mostly numbers, and many."""
    numbers = [(number, n) for value, n in counts.items() if (number := _number(value)) is not None]
    commas, buckets = [value for value in counts if WITH_COMMA.fullmatch(value)], rules.buckets
    if not buckets or len(numbers) + len(commas) <= max(FEW_NUMBERS, len(counts) / 2):
        return []
    if commas:
        raise PersonaError(
            f"The {rules.name} value {commas[0]!r} has a comma, which could mark decimals or thousands. "
            "Write numbers as 1234.5."
        )
    values, weights = np.array(sorted(numbers)).T
    values, starts = np.unique(values, return_index=True)
    below = np.cumsum(np.add.reduceat(weights, starts))[:-1] / weights.sum()
    return sorted(
        {float(values[np.abs(below - k / buckets).argmin() + 1]) for k in range(1, buckets) if len(below)}
    )


def without_zero_fraction(value: str) -> str:
    """31 for 31.0, which is how pandas saves whole numbers in a column with gaps."""
    number = _number(value) if "." in value else None
    return f"{number:.0f}" if number is not None and number.is_integer() else value


def _number(value: str) -> float | None:
    try:
        return number if math.isfinite(number := float(value)) else None
    except ValueError:
        return None


def _buckets(edges: Sequence[float]) -> Choices:
    if not edges:
        return Choices()
    if not all(map(math.isfinite, edges)):
        raise PersonaError("data.edges takes finite numbers: the first and last buckets are open already.")
    shown = [f"{edge:.15g}" for edge in edges]
    between = [f"{low} to under {high}" for low, high in pairwise(shown)]
    return Choices((f"under {shown[0]}", *between, f"{shown[-1]} and over"), {}, tuple(map(float, edges)))
