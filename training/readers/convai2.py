"""ParlAI's ConvAI2 text: numbered lines, each a post, a tab and its reply."""

import re
from collections.abc import Iterator

from training.readers.source import Source, Turn

NUMBERED = re.compile(r"\s*(\d{1,6})[^\S\t](.*)")
PERSONA = re.compile(r"\s*(your|partner['’]s)\spersona:", re.IGNORECASE)
SILENCE = "__SILENCE__"


def is_convai2(line: str) -> bool:
    found = NUMBERED.match(line)
    return found is not None and ("\t" in found[2].strip() or PERSONA.match(found[2]) is not None)


def read_convai2(source: Source) -> Iterator[Turn]:
    source.reading = "ConvAI2 (its dialogue; free-text personas are not used)"
    conversation = previous = 0
    for line, written in enumerate(source.lines(), 1):
        if not written.strip():
            continue
        if found := NUMBERED.match(written):
            conversation += int(found[1]) <= previous
            previous = int(found[1])
        if found and PERSONA.match(found[2]):
            source.drop("free-text persona (not used)", line)
        elif found and "\t" in found[2]:
            for text in found[2].split("\t")[:2]:  # the rest are a reward and candidate replies
                yield Turn(conversation, line, "", "" if text.strip() == SILENCE else text)
        else:
            source.malformed(line, "expected a number, a space, a post, a tab and a reply")
            yield Turn(conversation, line, "", None)
