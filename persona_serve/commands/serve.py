"""`persona serve`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from persona_serve.locations import locate_all


def serve(
    bundles: Annotated[list[Path] | None, Argument(help="Bundle folders. Default: the demos.")] = None,
    host: Annotated[str | None, Option(help="Address to listen on. Default: loopback.")] = None,
    port: Annotated[int | None, Option(help="Port to listen on. Default: 8000.")] = None,
    workers: Annotated[int | None, Option(help="Processes, which share out the cores. Default: 1.")] = None,
    device: Annotated[str | None, Option(help="auto, cpu or cuda.")] = None,
    runtime: Annotated[str | None, Option(help="auto, litert, onnx or torchscript.")] = None,
    precision: Annotated[str | None, Option(help="auto, int8, fp32 or fp16.")] = None,
) -> None:
    """Serve bundles over HTTP. Each option is also a variable, such as PERSONA_PORT."""
    from service.server import run
    from service.settings import load_settings

    settings = load_settings(
        host=host, port=port, workers=workers, device=device, runtime=runtime, precision=precision
    )
    run(locate_all(bundles), settings)
