"""ParlAI's ConvAI2 text: numbered lines, each a post, a tab and its reply."""

import re
from collections.abc import Iterator

from model_core.personas import DESCRIPTION
from training.readers.source import Attributes, Source, Turn

NUMBERED = re.compile(r"\s*(\d{1,6})[^\S\t](.*)")
PERSONA = re.compile(r"\s*(your|partner['’]s)\spersona:", re.IGNORECASE)
SILENCE = "__SILENCE__"


def is_convai2(line: str) -> bool:
    found = NUMBERED.match(line)
    return found is not None and ("\t" in found[2].strip() or PERSONA.match(found[2]) is not None)


class Descriptions:
    """The persona lines of one conversation. Only a backbone can use them."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._sentences: dict[bool, list[str]] = {True: [], False: []}

    def take(self, text: str, line: int) -> bool:
        """Whether a text is a persona line."""
        if (found := PERSONA.match(text)) and self.source.text_personas:
            self._sentences[found[1].lower() == "your"].append(text[found.end() :].strip())
        elif found:
            self.source.drop("free-text persona (not used)", line)
        return found is not None

    def of(self, replier: bool) -> Attributes:
        sentences = self._sentences[replier]
        return ((DESCRIPTION, " ".join(sentences)),) if sentences else ()


def read_convai2(source: Source) -> Iterator[Turn]:
    source.reading = "ConvAI2" + ("" if source.text_personas else " (only a backbone uses its personas)")
    conversation = previous = 0
    descriptions = Descriptions(source)
    for line, written in enumerate(source.lines(), 1):
        if not written.strip():
            continue
        if found := NUMBERED.match(written):
            if int(found[1]) <= previous:
                conversation, descriptions = conversation + 1, Descriptions(source)
            previous = int(found[1])
            if descriptions.take(found[2], line):
                continue
        if found and "\t" in found[2]:
            # Further cells are a reward and candidate replies.
            for replier, text in zip((False, True), found[2].split("\t"), strict=False):
                said = "" if text.strip() == SILENCE else text
                yield Turn(conversation, line, "", said, descriptions.of(replier))
        else:
            source.malformed(line, "expected a number, a space, a post, a tab and a reply")
            yield Turn(conversation, line, "", None)
