"""`persona export`."""

from pathlib import Path
from typing import Annotated

import typer

from persona_serve.locations import locate


def export(
    run: Annotated[Path, typer.Argument(help="A run, or a bundle to export again.")],
    out: Annotated[Path, typer.Option(help="The bundle's folder. Its name is the model's name.")],
    shortlist: Annotated[
        int | None,
        typer.Option(help="Tokens that int8 scores at each step; 0 for all. Default: by vocabulary size."),
    ] = None,
    compact: Annotated[
        bool, typer.Option(help="Write only the int8 graphs and half-precision weights.")
    ] = False,
) -> None:
    """Turn a run into a bundle of ONNX and TorchScript graphs, each checked against the checkpoint."""
    from export.bundle import export_bundle

    for runtime, difference in export_bundle(locate(run), out, shortlist, compact).items():
        typer.echo(f"{runtime}: within {difference:.2g} nats a token of the checkpoint")
    typer.echo(f"Wrote {out}. Serve it with: persona serve {out}")
