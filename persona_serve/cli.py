"""The `persona` command."""

import sys

import typer

from model_core.errors import PersonaError
from model_core.storage import NO_ROOM
from persona_serve.commands import (
    attributes,
    chat,
    check,
    download,
    evaluate,
    export,
    inspect,
    rate,
    respond,
    serve,
    train,
)

TRAIN_EXTRA = {
    "dateutil",
    "matplotlib",
    "onnx",
    "polars",
    "python_calamine",
    "tensorboard",
    "torch",
    "xlsxwriter",
}

app = typer.Typer(
    help="Train a dialogue model on your own conversations, export it and serve in-character replies.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(inspect.inspect)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(attributes.attributes)
app.add_typer(rate.rate, name="rate")
app.command()(export.export)
app.command()(check.check)
app.command()(serve.serve)
app.command()(respond.respond)
app.command()(chat.chat)
app.command()(download.download)


def main() -> None:
    """Run a command, turning a user's mistake into one message and exit status 1."""
    try:
        app(prog_name="persona")
    except (PersonaError, OSError) as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM and error.filename:
            sys.exit(
                f"error: There is no room to write {error.filename} ({error.strerror}). Free some space."
            )
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        if error.name not in TRAIN_EXTRA:
            raise
        sys.exit(f"error: this needs {error.name}. In a clone of persona-serve, run: pip install '.[train]'")
