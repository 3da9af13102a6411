"""`persona inspect`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from model_core.personas import Kind
from persona_serve.commands.data_options import Speakers, with_data_flags


@with_data_flags
def inspect(
    data: Annotated[list[Path], typer.Argument(help="Files of conversations, or folders of them.")],
    data_flags: dict[str, Any],
    speakers: Speakers = None,
    model: Annotated[Kind | None, typer.Option(help="The kind of model, as for `train`.")] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file, as for `train`.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting, as for `train`.")
    ] = None,
    samples: Annotated[int, typer.Option(min=0, help="How many pairs to show.")] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show what training would see in some files, and every kind of row that it would drop."""
    from training.config import gather, resolve
    from training.corpus.pairing import read_pairs
    from training.corpus.report import report
    from training.corpus.summary import summarise

    settings = resolve("small", gather(config, assignments or [], {"data": data_flags}), model).data
    with read_pairs(data, speakers, settings, model) as pairing:
        summary = summarise(pairing, settings, samples)
    typer.echo(json.dumps(summary, indent=2) if as_json else report(summary))
