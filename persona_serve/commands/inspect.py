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
    from training.corpus.pairing import read_pairs
    from training.corpus.report import report
    from training.corpus.summary import summarise
    from training.settings.applicability import (
        given_keys,
        refuse,
        unused_by_backbone,
        unused_by_inspect,
        unused_by_kind,
    )
    from training.settings.config import gather, resolve

    given = gather(config, assignments or [], {"data": data_flags})
    settings = resolve("small", given, model).data
    refuse(
        given_keys(gather(None, assignments or [], {})), unused_by_inspect()
    )  # a file may serve `train` too
    keys = given_keys({"data": given["data"]}, speakers)
    if model == "character":
        refuse(keys, unused_by_backbone())
    with read_pairs(data, speakers, settings, model) as pairing:
        refuse(keys, unused_by_kind(pairing.personas.kind, settings))
        summary = summarise(pairing, settings, samples)
    typer.echo(json.dumps(summary, indent=2) if as_json else report(summary))
