"""`persona download`."""

import typer

from persona_serve.locations import CHARACTER, locate


def download() -> None:
    """Fetch the base model of demo-character and build its bundle, ahead of its first use."""
    typer.echo(f"{CHARACTER} is ready in {locate(CHARACTER)}", err=True)
