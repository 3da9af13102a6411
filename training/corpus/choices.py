"""From the values seen in a column to the labels that a model learns."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import count, pairwise

import numpy as np

from model_core.errors import PersonaError
from model_core.name_filter import NameFilter
from model_core.personas import OTHER, Choices, alias_key, fold
from training.privacy.contact_details import has_contact_details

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
    hides_contact_details: bool = False


def choose(
    counts: Mapping[str, int], rules: LabelRules, base: Choices, unlisted: Set[str] = frozenset()
) -> Choices:
    """Extend `base` so that it finds every value, given the number of replies of each spelling.

    A name that `base` folded may earn a label now. The folded names in `unlisted` get none.
    """
    if not base.labels:
        base = _buckets(sorted(set(rules.edges)) or _quantiles(counts, rules))
    new = by_commonest_spelling({name: n for name, n in counts.items() if base.own_id(name) is None})
    barred = {OTHER, *unlisted}
    kept = [name for name, n in new if n >= rules.least_replies and fold(name) not in barred][: rules.most]
    named = {fold(name) for name in kept}
    rest = {fold(name) for name, _ in new} - named
    if rest and base.own_id(OTHER) is None:
        kept.append(next((name for name, _ in new if fold(name) == OTHER), OTHER))
    numbered = _numbered(kept, rules, base) if rules.hides_contact_details else {}
    folded = [name for name in rest - {OTHER} if not base.was_folded(name)]
    choices = Choices(
        (*base.labels, *(numbered.get(name, name) for name in kept)),
        base.aliases | {alias_key(name): label for name, label in numbered.items()},
        base.edges,
        (*base.folded, NameFilter.of(folded)) if folded else base.folded,
    )
    targets = {old: choices.find(name) for old, name in rules.merges.items() if name}
    renamed = {alias_key(old): choices.labels[found - 1] for old, found in targets.items() if found}
    return replace(choices, aliases=choices.aliases | renamed)


def _numbered(names: Sequence[str], rules: LabelRules, base: Choices) -> dict[str, str]:
    """A label such as `speaker 1` for each name that is a contact detail."""
    taken = set(map(fold, (*base.labels, *names)))
    free = (label for number in count(1) if (label := f"{rules.name} {number}") not in taken)
    return dict(zip(filter(has_contact_details, names), free, strict=False))


def by_commonest_spelling(counts: Mapping[str, int]) -> list[tuple[str, int]]:
    """Each name with the count of all its spellings, commonest first."""
    spelling: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for name, n in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        totals[spelling.setdefault(fold(name), name)] += n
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
