"""`persona evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from model_core.errors import PersonaError
from model_core.options import Device
from persona_serve.commands.data_options import Speakers, with_data_flags
from persona_serve.commands.model_arguments import METAVAR, models_and_data

SAMPLES = 10


@with_data_flags
def evaluate(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar=METAVAR,
            help="Models, and then any data. Without data: each run's test split.",
        ),
    ],
    data_flags: dict[str, Any],
    speakers: Speakers = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each model.")] = False,
    html: Annotated[Path | None, typer.Option(help="Also write a report, with plots and replies.")] = None,
    max_pairs: Annotated[int, typer.Option(min=1, help="Most pairs to score.")] = 2000,
    samples: Annotated[
        int | None,
        typer.Option(min=1, max=1000, help="Draws of a CVAE's latent a pair.", show_default=str(SAMPLES)),
    ] = None,
    device: Annotated[Device, typer.Option(help="`auto` takes CUDA when it is there.")] = "auto",
) -> None:
    """Measure how well models predict real replies, and how varied their own are."""
    from model_core.checkpoint import ModelSpec
    from model_core.storage import write_file
    from training.settings.applicability import given_keys, refuse, unused_by_evaluate

    models, data = models_and_data(paths, speakers, data_flags)
    specs = [ModelSpec.load(model) for model in models]
    keys = given_keys({"data": data_flags}, speakers) + (["--samples"] if samples else [])
    refuse(keys, unused_by_evaluate(specs))
    if html and (html.suffix.lower() not in (".html", ".htm") or not html.parent.is_dir()):
        raise PersonaError(f"--html takes a file named *.html in a folder that exists, not {html}.")

    from training.evaluation import examples, tables
    from training.evaluation.comparison import caveats
    from training.evaluation.evaluation import evaluate_model
    from training.evaluation.model import open_models
    from training.evaluation.page import html_report

    if data:
        sets = [examples.from_files(data, speakers, data_flags, each, max_pairs) for each in specs]
    else:
        sets = examples.held_out(models, max_pairs)
    evaluations = [
        evaluate_model(model, pairs, samples or SAMPLES)
        for model, pairs in zip(open_models(models, device), sets, strict=True)
    ]
    if as_json:
        typer.echo("\n".join(tables.as_json(each, evaluations[0]) for each in evaluations))
        for warning in caveats(evaluations):
            typer.echo(warning, err=True)
    else:
        tables.print_table(evaluations)
    if html:
        write_file(html, html_report(evaluations).encode())
