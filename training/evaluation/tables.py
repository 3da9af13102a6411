"""Evaluations side by side, as rows of text and as JSON."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from training.evaluation.estimates import Estimate
from training.evaluation.evaluation import Evaluation


class Metric(NamedTuple):
    label: str
    style: str  # a format specification


METRICS = {
    "perplexity": Metric("Perplexity", ".2f"),
    "bits_per_character": Metric("Bits per character", ".3f"),
    "paper_coarse": Metric("Coarse, paper formula", ".2f"),
    "paper_fine": Metric("Fine, paper formula", ".2f"),
    "reconstruction": Metric("Reconstruction, nats", ".2f"),
    "kl": Metric("KL, nats", ".2f"),
    "elbo": Metric("ELBO, nats", ".2f"),
    "bow": Metric("Bag of words, nats", ".2f"),
    "active_units": Metric("Active units", ".0f"),
    "wrong_persona": Metric("Rise with wrong persona", ".1%"),
    "wrong_post": Metric("Rise with wrong post", ".1%"),
    "distinct_1": Metric("Distinct-1", ".3f"),
    "distinct_2": Metric("Distinct-2", ".3f"),
    "commonest_reply": Metric("Commonest reply", ".1%"),
    "copied": Metric("Long replies copied", ".1%"),
}


def as_json(evaluation: Evaluation) -> str:
    """One line, with every key: a figure that does not apply is null."""
    figures = {key: evaluation.figures.get(key) for key in METRICS}
    return json.dumps(
        {
            "model": evaluation.name,
            "runtime": evaluation.runtime,
            "pairs": len(evaluation.examples),
            "replies": len(evaluation.replies),
            **{key: figure and figure.value for key, figure in figures.items()},
            "intervals": {key: [figure.low, figure.high] for key, figure in figures.items() if figure},
            "notes": evaluation.notes,
        }
    )


def rows(evaluations: Sequence[Evaluation]) -> list[list[str]]:
    """The header, and then a row for each figure that some model has."""
    table = [
        ["", *(each.name for each in evaluations)],
        ["Runtime", *(each.runtime for each in evaluations)],
        ["Pairs scored", *(f"{len(each.examples):,}" for each in evaluations)],
        ["Replies generated", *(f"{len(each.replies):,}" for each in evaluations)],
    ]
    for key, (label, style) in METRICS.items():
        figures = [each.figures.get(key) for each in evaluations]
        if any(figures):
            table.append([label, *(cell(figure, style) for figure in figures)])
    return table


def cell(figure: Estimate | None, style: str) -> str:
    return "-" if figure is None else f"{figure.value:{style}} [{figure.low:{style}}, {figure.high:{style}}]"


def notes(evaluations: Sequence[Evaluation]) -> list[str]:
    own = [f"{each.name}: {note}." for each in evaluations for note in each.notes]
    return ["Brackets hold 95% intervals.", *mismatch(evaluations), *own]


def mismatch(evaluations: Sequence[Evaluation]) -> list[str]:
    texts = {tuple((pair.turns[-1], pair.reply) for pair in each.examples) for each in evaluations}
    warning = "These runs have different test splits, so their figures do not compare. Give DATA to all."
    return [warning] if len(texts) > 1 else []


def print_table(evaluations: Sequence[Evaluation]) -> None:
    print_rows(rows(evaluations), notes(evaluations))


def print_rows(cells: list[list[str]], below: Sequence[str]) -> None:
    header, *body = cells
    table = Table(*(Column(Text(name), overflow="fold") for name in header), box=None, pad_edge=False)
    for row in body:
        table.add_row(*map(Text, row))
    console = Console()
    if not console.is_terminal:
        console.width = 40 * len(header)
    console.print(table, "", *map(Text, below), sep="\n", soft_wrap=False)
