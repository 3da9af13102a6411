"""The flags that say how to read data, shared by `inspect`, `train` and `evaluate`."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from training.settings.data import Format

PANEL = "Reading data"

Speakers = Annotated[
    Path | None,
    typer.Option(help="A table with a row for each speaker and their attributes.", rich_help_panel=PANEL),
]

# Each flag sets the DataSettings field of the same name.
FLAGS: dict[str, tuple[Any, str]] = {
    "attributes": (list[str], "Columns that make a profile, of --speakers or of each line: gender,age."),
    "text_column": (str, "The column that holds what is said."),
    "speaker_column": (str, "The column that holds who says it, or 'none'."),
    "conversation_column": (
        str,
        "The column that tells conversations apart, several joined by +, or 'none'.",
    ),
    "post_column": (str, "In a table of pairs, the column of posts, or several joined by +."),
    "response_column": (str, "In a table of pairs, the column of replies."),
    "addressee_column": (str, "In a table of pairs, the column that holds who wrote the post."),
    "time_column": (str, "The column that orders a table of turns, or 'none'."),
    "na_value": (str, "The text that stands for an empty cell, such as NA, or 'none'."),
    "directions": (Literal["keep", "remove"], "What becomes of stage directions in brackets."),
    "only_speaker": (list[str], "Learn only this speaker's replies, and list nobody else. Repeatable."),
    "encoding": (str, "The encoding of text files, if not UTF-8: cp1252, utf-16, shift_jis."),
    "sheet": (str, "The sheet to read, in a workbook that has several."),
    "format": (Format, "The files' format, if it is not recognised."),
    "tool_calls": (bool, "In chat messages, read tool calls as text instead of dropping them."),
    "keep_contact_details": (bool, "Learn and list e-mail addresses, phone numbers and the like."),
    "skip_malformed": (bool, "Drop and count malformed rows instead of stopping."),
}


def with_data_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Put the flags in the place of a command's `data_flags` parameter.

    The command receives those that were given as a dict of DataSettings fields.
    """

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: value for name in FLAGS if (value := arguments.pop(name, None))}
        if "attributes" in given:
            given["attributes"] = tuple(name for names in given["attributes"] for name in names.split(","))
        if "only_speaker" in given:
            given["only_speaker"] = tuple(given["only_speaker"])
        command(**arguments, data_flags=given)

    signature = inspect.signature(command, eval_str=True)
    kept = [parameter for parameter in signature.parameters.values() if parameter.name != "data_flags"]
    parameters = [*kept, *map(_parameter, FLAGS)]
    run.__dict__["__signature__"] = signature.replace(parameters=parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _parameter(name: str) -> inspect.Parameter:
    kind, description = FLAGS[name]
    option = typer.Option("--" + name.replace("_", "-"), help=description, rich_help_panel=PANEL)
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
