"""`persona respond`."""

import json
import sys
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path
from typing import Annotated, cast

import typer

from model_core.options import Device, Precision, RuntimeName


def respond(
    bundles: Annotated[
        list[Path] | None, typer.Argument(help="Default: the demos.", show_default=False)
    ] = None,
    device: Annotated[Device, typer.Option(envvar="PERSONA_DEVICE")] = "auto",
    runtime: Annotated[RuntimeName, typer.Option(envvar="PERSONA_RUNTIME")] = "auto",
    precision: Annotated[Precision, typer.Option(envvar="PERSONA_PRECISION")] = "auto",
    block_list: Annotated[
        Path | None, typer.Option(envvar="PERSONA_BLOCK_LIST", help="Replaces the block list.")
    ] = None,
    block_extra: Annotated[
        Path | None, typer.Option(envvar="PERSONA_BLOCK_EXTRA", help="Adds to the block list.")
    ] = None,
) -> None:
    """Answer a JSON request on each line of stdin with a JSON reply on a line of stdout.

    A bad line gets {"error": ...} in its place, and the exit status is then 1. Blank lines are skipped.
    """
    from model_core.errors import RequestError
    from model_core.request import MAX_BYTES
    from persona_serve.responder import Responder

    responder = Responder(
        bundles,
        device=device,
        runtime=runtime,
        precision=precision,
        block_list=block_list,
        block_extra=block_extra,
    )
    failed = 0
    for lines in _arrived(cast(BufferedReader, sys.stdin.buffer), MAX_BYTES):
        for outcome in responder.respond_many(lines):
            failed += isinstance(outcome, RequestError)
            line = (
                json.dumps({"error": str(outcome)})
                if isinstance(outcome, RequestError)
                else outcome.model_dump_json()
            )
            sys.stdout.buffer.write(line.encode() + b"\n")
        sys.stdout.buffer.flush()
    if failed:
        sys.exit(
            f"error: {failed} of the lines could not be answered. Each one's place in the output says why."
        )


def _arrived(stream: BufferedReader, longest: int) -> Iterator[list[bytes]]:
    """The lines that have come so far: many from a file, and one from a program that waits for its reply."""
    rest = b""
    while chunk := stream.read1(1 << 18):
        *lines, rest = (rest + chunk).split(b"\n")
        rest = rest[: longest + 1]  # enough to be refused
        yield [line.removeprefix(b"\xef\xbb\xbf") for line in lines if line.strip()]
    if rest.strip():
        yield [rest.removeprefix(b"\xef\xbb\xbf")]
