"""Evaluations side by side, as rows of text and as JSON."""

import json
from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from training.evaluation.comparison import caveats, differences
from training.evaluation.estimates import Estimate
from training.evaluation.evaluation import Evaluation
from training.evaluation.metrics import METRICS

BUDGET = {"steps": ",", "epochs": ".2f", "tokens": ",", "minutes": ".1f"}  # with their styles


def as_json(evaluation: Evaluation, baseline: Evaluation) -> str:
    """One line, with every key: a figure that does not apply is null."""
    figures = {key: evaluation.figures.get(key) for key in METRICS}
    return json.dumps(
        {
            "model": evaluation.name,
            "runtime": evaluation.runtime,
            "base": evaluation.base,
            "budget": evaluation.budget and evaluation.budget._asdict(),
            "pairs": len(evaluation.examples),
            "replies": len(evaluation.replies),
            **{key: figure and figure.value for key, figure in figures.items()},
            "intervals": {key: [figure.low, figure.high] for key, figure in figures.items() if figure},
            "differences": {key: each._asdict() for key, each in differences(evaluation, baseline).items()},
            "notes": evaluation.notes,
        }
    )


def rows(evaluations: Sequence[Evaluation]) -> list[list[str]]:
    """The header, what each model is, and then a row for each figure that some model has."""
    budgets = [each.budget for each in evaluations]
    trained = [
        [f"Training {key}", *(f"{getattr(budget, key):{style}}" if budget else "-" for budget in budgets)]
        for key, style in BUDGET.items()
    ]
    return [
        ["", *(each.name for each in evaluations)],
        ["Runtime", *(each.runtime for each in evaluations)],
        ["Started from", *map(_start, evaluations)],
        *(trained if any(budgets) else []),
        ["Pairs scored", *(f"{len(each.examples):,}" for each in evaluations)],
        ["Replies generated", *(f"{len(each.replies):,}" for each in evaluations)],
        *_figure_rows([each.figures for each in evaluations]),
    ]


def difference_rows(evaluations: Sequence[Evaluation]) -> list[list[str]]:
    """Each later model less the first. Empty if nothing compares."""
    baseline, *others = evaluations
    body = _figure_rows([differences(each, baseline) for each in others], sign="+")
    return [[f"Difference from {baseline.name}", *(each.name for each in others)], *body] if body else []


def _start(evaluation: Evaluation) -> str:
    if evaluation.budget and evaluation.budget.continued:
        return "another model" + (f" over {evaluation.base}" if evaluation.base else "")
    return evaluation.base or ("scratch" if evaluation.budget else "-")


def _figure_rows(columns: Sequence[Mapping[str, Estimate]], sign: str = "") -> list[list[str]]:
    return [
        [metric.label, *(cell(figures.get(key), sign + metric.style) for figures in columns)]
        for key, metric in METRICS.items()
        if any(key in figures for figures in columns)
    ]


def cell(figure: Estimate | None, style: str) -> str:
    return "-" if figure is None else f"{figure.value:{style}} [{figure.low:{style}}, {figure.high:{style}}]"


def notes(evaluations: Sequence[Evaluation]) -> list[str]:
    own = [f"{each.name}: {note}." for each in evaluations for note in each.notes]
    return ["Brackets hold 95% intervals.", *caveats(evaluations), *own]


def print_table(evaluations: Sequence[Evaluation]) -> None:
    *tables, last = filter(None, (rows(evaluations), difference_rows(evaluations)))
    for table in tables:
        print_rows(table, [])
    print_rows(last, notes(evaluations))


def print_rows(cells: list[list[str]], below: Sequence[str]) -> None:
    header, *body = cells
    table = Table(*(Column(Text(name), overflow="fold") for name in header), box=None, pad_edge=False)
    for row in body:
        table.add_row(*map(Text, row))
    console = Console()
    if not console.is_terminal:
        console.width = 40 * len(header)
    console.print(table, "", *map(Text, below), sep="\n", soft_wrap=False)
