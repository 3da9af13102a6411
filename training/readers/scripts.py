"""Scripts and transcripts written as `Name: line`. Each scene is a conversation."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from training.readers.source import Source, Turn
from training.readers.speech import named_speech, without_directions

HEADING = re.compile(
    r"[\[(#*=\s-]*(?:(?i:scene)\s*(?:[:.\d\])-]|$)|(?i:scene|act|episode)\s+(?:\d|[IVX]+\b|(?i:one|two|three)\b)"
    r"|(?:\d+[A-Z]?\.?\s+)?(?:INT|EXT|I/E)[. /])|[-=*_]{3,}$|#{1,6}\s"
)
NO_SPEAKER = "stage direction or other line without a speaker"
BULLET = re.compile(r"^(\s*)(?:>\s?|[-*+]\s(?=.*[:：]))+")
MARKED_NAME = re.compile(
    r"^(\s*)(\*{1,3}|_{1,3})([^*_\s][^*]{0,60}?)\2(?=[\s:：(]|$|(?<=[:：]\*)|(?<=[:：]\*\*))"
)
MARKED_DIRECTION = re.compile(r"(\*{1,2}|_{1,2})([(\[][^*_]*[)\]]:?)\1")
EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|_{1,3})(?=[^\s*_])([^*_]+)(?<=\S)\1(?![\w*])")
FRONT_MATTER_WITHIN = 30


def script_lines(source: Source) -> Iterator[str]:
    """A file's lines without Markdown around names. A Markdown file also loses its other emphasis."""
    lines, markdown = source.lines(), source.suffix in (".md", ".markdown")
    head = list(islice(lines, FRONT_MATTER_WITHIN))
    rules = [at for at, line in enumerate(head) if line.strip() == "---"]
    if markdown and len(rules) > 1 and rules[0] == 0 and head[1][:1].islower():
        head[: rules[1]] = [""] * rules[1]
    for line in chain(head, lines):
        line = BULLET.sub(r"\1", line)
        if "*" in line or "_" in line:
            line = MARKED_DIRECTION.sub(r"\2", line)
            bare = MARKED_NAME.sub(r"\1\3", line)
            line = bare if markdown or named_speech(bare.strip()) or bare.isupper() else line
            line = EMPHASIS.sub(r"\2", line) if markdown else line
        yield line


def spoken(source: Source, parts: list[str]) -> str:
    """The words of a speech that was written on several lines."""
    source.applied.add("directions")
    text = " ".join(parts)
    return text if source.settings.directions == "keep" else without_directions(text)


def read_script(source: Source) -> Iterator[Turn]:
    source.reading = "script"
    return script_turns(source, script_lines(source))


def script_turns(source: Source, lines: Iterable[str]) -> Iterator[Turn]:
    scene, margin = 0, 0
    names: set[str] = set()
    speech: Turn | None = None
    said: list[str] = []
    for line, written in enumerate(chain(lines, [""]), 1):
        text, indent = written.strip(), len(written) - len(written.lstrip())
        heading = HEADING.match(text)
        named = None if heading else named_speech(text, names)
        # A line without a name goes on with a speech only if its layout says so.
        if (
            speech
            and text
            and not heading
            and not named
            and (indent > margin or text[0].islower() or not without_directions(" ".join(said[:2])).strip())
        ):
            said.append(text)
            continue
        if speech:
            yield speech._replace(text=spoken(source, said))
            speech = None
        if named:
            speech, said, margin = Turn(scene, line, named[0], ""), [named[1]], indent
            names.add(named[0].casefold())
        elif heading:
            scene += 1
        elif text:
            source.drop(NO_SPEAKER, line)
