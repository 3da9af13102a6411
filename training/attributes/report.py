"""Attribute accuracies, for a terminal and as JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from training.attributes.attribute_eval import Accuracies
from training.evaluation.tables import cell, print_rows

Row = tuple[str, Accuracies, Accuracies]  # a model's name, unbiased and biased
Classes = Mapping[str, Sequence[str]]


def as_record(row: Row, classes: Classes) -> dict[str, Any]:
    name, *sets = row
    record: dict[str, Any] = {"model": name, "classes": classes, "intervals": {}}
    for kind, found in zip(("unbiased", "biased"), sets, strict=True):
        record[kind] = {key: each and each.value for key, each in found.items()}
        record["intervals"][kind] = {key: each[1:] for key, each in found.items() if each}
    return record


def print_accuracies(rows: Sequence[Row], classes: Classes) -> None:
    chance = ["chance", *(f"{1 / len(values):.1%}" for values in classes.values())]
    unbiased = [[name, *(cell(each, ".1%") for each in found.values())] for name, found, _ in rows]
    biased = [[name, *(cell(each, ".1%") for each in found.values())] for name, _, found in rows]
    print_rows([["Under each value", *classes], chance, *unbiased], [])
    print_rows([["On the biased sets", *classes], chance, *biased], ["Brackets hold rough 95% intervals."])
