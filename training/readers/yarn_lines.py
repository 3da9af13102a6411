"""One line of Yarn Spinner, and the table of such lines that it exports for translators."""

import re
from collections.abc import Iterator

from model_core.errors import PersonaError
from training.readers.names import plain
from training.readers.source import Source, Turn
from training.readers.tables import open_table

COMMAND = re.compile(r"<<(.*?)>>")
COMMENT = re.compile(r"(?<![\\:])//.*")
TAGS = re.compile(r"(?<!\\)(\s*#[^\s#]+)+\s*$")
CHARACTER = re.compile(r'\s*\[character name="?([^"\]]*)"?\s*/?\]')
MARKUP = re.compile(r"(?<!\\)\[[^\[\]]*\]")
NAME = re.compile(r"([^:\\.,!?]{1,40}|\w+\. [^:\\.,!?]{1,40}):(?!//|\d)(.*)")
ESCAPE = re.compile(r"\\(.)")
STRINGS = ("text", "file", "node", "linenumber")


def without_comment(line: str) -> str:
    return COMMENT.sub("", line)


def speaker_and_text(source: Source, line: str) -> tuple[str, str]:
    """A line without its commands, tags and markup."""
    line = TAGS.sub("", COMMAND.sub("", line))
    marked, text = CHARACTER.match(line), MARKUP.sub("", line).strip()
    named = NAME.fullmatch(text)
    speaker = marked[1] if marked else named[1].strip() if named else ""
    text = named[2] if named and speaker == named[1].strip() else text
    if re.search(r"(?<!\\)\{", text):
        source.warn("some lines have a {variable}, which is learned as it is written.")
    return speaker, ESCAPE.sub(r"\1", text).strip()


def is_yarn_strings(cells: list[str]) -> bool:
    return {*STRINGS} <= {plain(cell) for cell in cells}


def read_yarn_strings(source: Source) -> Iterator[Turn]:
    source.reading = "Yarn Spinner strings table"
    source.warn("a strings table does not show branches, so one may answer another. Prefer the .yarn files.")
    grid = open_table(source)
    if not is_yarn_strings(grid.header):
        raise PersonaError(f"{source.path} lacks the columns text, file, node and lineNumber. Drop --format.")
    names = [plain(name) for name in grid.header]
    text, file, node, _ = map(names.index, STRINGS)
    key = ("", "")
    for line, cells in grid.rows:
        if cells is None:
            yield Turn(key, line, "", None)
        else:
            key = cells[file].strip(), cells[node].strip()
            yield Turn(key, line, *speaker_and_text(source, cells[text]))
