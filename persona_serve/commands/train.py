"""`persona train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from model_core.personas import Kind
from persona_serve.commands.data_options import Speakers, with_data_flags
from persona_serve.locations import locate
from training.interrupts import Interrupted
from training.presets import Preset

FEW_PAIRS = 5000


@with_data_flags
def train(
    data: Annotated[list[Path], typer.Argument(help="Files or folders of conversations.")],
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run's folder. The same command resumes it.")],
    data_flags: dict[str, Any],
    speakers: Speakers = None,
    model: Annotated[Kind | None, typer.Option(help="By default, the one that suits the data.")] = None,
    cvae: Annotated[bool, typer.Option("--cvae", help="Add a latent variable, for varied replies.")] = False,
    preset: Annotated[Preset, typer.Option(help="`paper` has the papers' sizes, and wants a GPU.")] = "small",
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting: network.layers=2.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the data, in place of the budget.")] = None,
    max_minutes: Annotated[float | None, typer.Option(help="End with a usable model by then.")] = None,
    init: Annotated[
        str | None, typer.Option(metavar="RUN", help="A run, bundle or demo to start from.")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME|FOLDER", help="A pretrained Llama-family model to adapt.")
    ] = None,
) -> None:
    """Train a model on conversations."""
    from model_core.errors import PersonaError
    from training.config import gather, resolve
    from training.starting_point import continued, pretrained

    limits = {"epochs": epochs, "max_minutes": max_minutes}
    flags = {
        "network": {"cvae": True} if cvae else {},
        "data": data_flags,
        "training": {key: value for key, value in limits.items() if value is not None},
    }
    given = gather(config, assignments or [], flags)
    if init and backbone:
        raise PersonaError("--init keeps its model's own network. Drop --init or --backbone.")
    start = None if init is None else locate(init)
    base = continued(start, model, given) if start else pretrained(backbone) if backbone else None
    if model == "character" and not (base and base.base):
        raise PersonaError(
            "A character model needs a pretrained one. Add --backbone or --init demo-character."
        )
    kind = model or (base.personas.kind if base else None)
    early = resolve(preset, given, kind, base)  # finds a bad setting before any slow work

    from training.corpus.prepare import prepare
    from training.corpus.report import warning_line
    from training.distributed import assemble
    from training.run import train_run
    from training.run_folder import check_is_run, corpus_store

    check_is_run(out)
    with assemble(early.training) as dist:
        with dist.leader_first():
            corpus = prepare(data, speakers, early.data, kind, corpus_store(out), base)
        for warning in corpus.warnings if dist.leads else ():
            typer.echo(warning_line(warning), err=True)
        if dist.leads and not (base and base.base) and len(corpus.split("train")) < FEW_PAIRS:
            typer.echo(
                "So few pairs are too little for this network. For English, use --init demo-character.",
                err=True,
            )
        try:
            train_run(
                out,
                corpus,
                resolve(preset, given, corpus.personas.kind, base),
                dist,
                start,
                base.base if base else None,
            )
        except Interrupted as stop:
            if dist.leads:
                typer.echo(stop, err=True)
            raise typer.Exit(stop.exit_status) from None
