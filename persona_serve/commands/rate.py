"""`persona rate write` and `persona rate read`."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from model_core.errors import PersonaError
from model_core.options import StrategyName
from persona_serve.commands.data_options import Speakers, with_data_flags
from persona_serve.commands.model_arguments import METAVAR, models_and_data
from training.ratings.scales import SCALES, ScaleName

rate = typer.Typer(help="Have people rate several models' replies blind.", no_args_is_help=True)


@rate.command()
@with_data_flags
def write(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar=METAVAR, help="Models, and then any data. Without data: the first run's test split."
        ),
    ],
    data_flags: dict[str, Any],
    out: Annotated[Path, typer.Option(help="A new folder, for the sheets and their key.")],
    scale: Annotated[ScaleName, typer.Option(help="Whose questions to ask.")] = "zheng",
    strategy: Annotated[
        list[StrategyName] | None, typer.Option(help="Repeat it to compare strategies.")
    ] = None,
    posts: Annotated[int, typer.Option(min=1, max=5000)] = 100,
    raters: Annotated[int, typer.Option(min=1, max=100)] = 3,
    speakers: Speakers = None,
) -> None:
    """Write a shuffled sheet for each rater, which does not say which model gave which reply."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise PersonaError(f"{out} exists, and may hold ratings. Choose another --out.")
    folders, data = models_and_data(paths, speakers, data_flags)

    from training.evaluation.examples import first_run, from_files, from_run, fullest, same_pairs
    from training.evaluation.model import open_models
    from training.ratings.study import KEY, SHEETS
    from training.ratings.writing import make_study, write_study

    models, searches = list(open_models(folders)), strategy or ["beam"]
    if twice := [name for name, count in Counter(model.name for model in models).items() if count > 1]:
        raise PersonaError(f"{twice[0]} is named twice. Name each model once.")
    if data:
        sets = [from_files(data, speakers, data_flags, model.spec, posts) for model in models]
    else:
        sets = [from_run(first_run(folders), posts)] * len(models)
    if not same_pairs(sets):
        raise PersonaError("These models read different pairs from the data. Give a table of turns or pairs.")
    # Raters see one persona and history for a post, so that neither gives a model away.
    history = max(model.spec.architecture.history for model in models)
    examples = [
        each._replace(turns=each.turns[-history - 1 :]) for each in map(fullest, zip(*sets, strict=True))
    ]
    answers = {
        f"{model.name} ({search})" if strategy else model.name: [
            shown._replace(reply=answer.reply)
            for shown, answer in zip(examples, model.answer(own, search), strict=True)
        ]
        for model, own in zip(models, sets, strict=True)
        for search in searches
    }
    study = make_study(answers, scale)
    write_study(study, out, raters)
    typer.echo(
        f"{len(study.items)} replies to {len(examples)} posts. Give each rater one sheet of {out / SHEETS}, "
        f"and keep {KEY} from them."
    )


@rate.command()
def read(
    folder: Annotated[Path, typer.Argument(help="The folder that `write` made.")],
    sheets: Annotated[
        list[Path] | None, typer.Argument(help="One for each rater. By default, those in its sheets folder.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="Of sheets that were saved as text.")] = "utf-8",
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each question.")] = False,
) -> None:
    """Report each model's mean score and acceptance rate, and how well the raters agree."""
    from training.ratings.study import Study

    study = Study.load(folder)

    from training.ratings.reading import read_raters
    from training.ratings.report import as_record, print_result
    from training.ratings.results import tally

    raters = read_raters(folder, sheets or [], study, encoding)
    for question in SCALES[study.scale].questions:
        result = tally(study, [scores[question] for scores in raters])
        if as_json:
            typer.echo(json.dumps(as_record(question, len(raters), result)))
        else:
            print_result(question, len(raters), result)
