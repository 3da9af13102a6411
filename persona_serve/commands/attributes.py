"""`persona attributes`."""

import json
from functools import partial
from typing import Annotated

import typer

from model_core.checkpoint import ModelSpec
from model_core.options import StrategyName
from persona_serve.locations import locate


def attributes(
    names: Annotated[
        list[str], typer.Argument(metavar="RUN [RUN|BUNDLE...]", help="A profile run, and others to compare.")
    ],
    strategy: Annotated[StrategyName, typer.Option(help="How to decode.")] = "beam",
    posts: Annotated[int, typer.Option(min=20, help="Posts to answer under each value.")] = 500,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each row.")] = False,
) -> None:
    """Measure how often a classifier can tell a profile's attributes from the replies."""
    folders = [locate(name) for name in names]
    for folder in folders:
        ModelSpec.load(folder)  # a wrong path is found before any slow work

    from training.attributes.attribute_eval import AttributeEval
    from training.attributes.report import as_record, print_accuracies
    from training.evaluation.model import open_models

    typer.echo("The first time, learning the classifiers can take a few minutes.", err=True)
    trial = AttributeEval(folders[0], posts)
    if left_out := trial.classifiers.left_out:
        typer.echo(f"Left out, since the test split has no such reply: {', '.join(left_out)}.", err=True)
    rows = [("real replies", trial.on_real(), trial.on_biased(list))]
    others = []
    for place, model in enumerate(open_models(folders)):
        answer = partial(model.answer, strategy=strategy)
        rows.append((model.name, trial.on_unbiased(answer), trial.on_biased(answer)))
        if place and not trial.is_fair_to(model.folder):
            others.append(model.name)
    if as_json:
        typer.echo("\n".join(json.dumps(as_record(row, trial.classifiers.classes)) for row in rows))
    else:
        print_accuracies(rows, trial.classifiers.classes)
    if others:
        typer.echo(
            f"{', '.join(others)}: another test split, so these posts may have been trained on.", err=True
        )
