"""`persona evaluate`."""

from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

import typer

from model_core.errors import PersonaError
from model_core.options import Device
from persona_serve.commands.data_options import Speakers, with_data_flags
from persona_serve.locations import locate


@with_data_flags
def evaluate(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN|BUNDLE... [DATA...]",
            help="Models, and then any data. Without data: each run's test split.",
        ),
    ],
    data_flags: dict[str, Any],
    speakers: Speakers = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each model.")] = False,
    html: Annotated[Path | None, typer.Option(help="Also write a report, with plots and replies.")] = None,
    max_pairs: Annotated[int, typer.Option(min=1, help="Most pairs to score.")] = 2000,
    samples: Annotated[int, typer.Option(min=1, max=1000, help="Draws of a CVAE's latent a pair.")] = 10,
    device: Annotated[Device, typer.Option(help="`auto` takes CUDA when it is there.")] = "auto",
) -> None:
    """Measure how well models predict real replies, and how varied their own are."""
    from model_core.checkpoint import MODEL, ModelSpec
    from model_core.storage import write_file

    models = [locate(paths[0]), *takewhile(lambda path: (path / MODEL).is_file(), map(locate, paths[1:]))]
    specs = [ModelSpec.load(model) for model in models]
    data = [Path(path) for path in paths[len(models) :]]
    if not data and (speakers or data_flags):
        raise PersonaError("The flags for reading data need DATA after the models. Add it, or drop them.")
    if html and (html.suffix.lower() not in (".html", ".htm") or not html.parent.is_dir()):
        raise PersonaError(f"--html takes a file named *.html in a folder that exists, not {html}.")

    from training.evaluation import examples, tables
    from training.evaluation.evaluation import evaluate_model
    from training.evaluation.model import open_models
    from training.evaluation.page import html_report

    if data:
        sets = [examples.from_files(data, speakers, data_flags, each, max_pairs) for each in specs]
    else:
        sets = examples.held_out(models, max_pairs)
    evaluations = [
        evaluate_model(model, pairs, samples)
        for model, pairs in zip(open_models(models, device), sets, strict=True)
    ]
    if as_json:
        typer.echo("\n".join(map(tables.as_json, evaluations)))
        for warning in tables.mismatch(evaluations):
            typer.echo(warning, err=True)
    else:
        tables.print_table(evaluations)
    if html:
        write_file(html, html_report(evaluations).encode())
