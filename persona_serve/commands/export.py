"""`persona export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from model_core.errors import PersonaError
from persona_serve.commands.data_options import Speakers, with_data_flags
from persona_serve.locations import locate

if TYPE_CHECKING:
    from export.lines.bundle import Lines

PANEL = "Authored lines"


@with_data_flags
def export(
    run: Annotated[Path, typer.Argument(help="A run, a bundle or a demo.")],
    out: Annotated[Path, typer.Option(help="The bundle's folder. Its name is the model's name.")],
    data_flags: dict[str, Any],
    shortlist: Annotated[
        int | None,
        typer.Option(help="Tokens that int8 scores at each step; 0 for all. Default: by vocabulary size."),
    ] = None,
    compact: Annotated[
        bool, typer.Option(help="Write only the int8 graphs and half-precision weights.")
    ] = False,
    sheets: Annotated[
        list[Path] | None,
        typer.Option(
            "--lines", help="A sheet of speakers, cues and replies. Repeatable.", rich_help_panel=PANEL
        ),
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            help="A sentence encoder in ONNX: a folder or a Hugging Face name. Default: all-MiniLM-L6-v2.",
            rich_help_panel=PANEL,
        ),
    ] = None,
    min_match: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="The least match at which a line is given.", rich_help_panel=PANEL),
    ] = None,
    speakers: Speakers = None,
) -> None:
    """Turn a run into a bundle of checked ONNX and TorchScript graphs, or add authored lines to a model."""
    from export.folder import check_destination, copy_bundle
    from export.lines.bundle import Lines
    from model_core.bundle import MANIFEST
    from persona_serve.lines.sheets import read_sheet

    for_lines = {"speakers": speakers, "encoder": encoder, "min_match": min_match, **data_flags}
    if not sheets and (given := [name for name, value in for_lines.items() if value is not None]):
        raise PersonaError(f"--{given[0].replace('_', '-')} applies only with --lines. Add that, or drop it.")
    check_destination(out)
    reading = read_sheet(sheets, speakers, data_flags) if sheets else None
    model, lines = locate(run), None
    if reading:
        for layout in reading.layouts:
            typer.echo(f"Read {layout}")
        lines = Lines.build(reading.sheet, model, encoder, min_match)
        _report(lines, reading.warnings)
    if lines and (model / MANIFEST).is_file() and shortlist is None and not compact:
        copy_bundle(model, out, lines)
    else:
        from export.bundle import export_bundle

        for runtime, difference in export_bundle(model, out, shortlist, compact, lines).items():
            typer.echo(f"{runtime}: within {difference:.2g} nats a token of the checkpoint")
    typer.echo(f"Wrote {out}. Serve it with: persona serve {out}")


def _report(lines: "Lines", warnings: list[str]) -> None:
    from export.lines.review import review
    from model_core.decoding.blocklist import BlockList
    from model_core.errors import LISTED

    sheet = lines.sheet
    counts = [f"{speaker or 'no speaker'} {len(rows):,}" for speaker, rows in sheet.rows.items()]
    more = f" and {len(counts) - LISTED:,} more speakers" if len(counts) > LISTED else ""
    typer.echo(f"Lines: {', '.join(counts[:LISTED])}{more}")
    if sheet.attributes:
        typer.echo(f"A request's profile selects them by: {', '.join(sheet.attributes)}")
    for warning in (*warnings, *review(sheet, lines.index, BlockList.read())):
        typer.echo(f"warning: {warning}", err=True)
