"""Scripts and transcripts written as `Name: line`. Each scene is a conversation."""

import re
from collections.abc import Iterator

from training.readers.source import Source, Turn

HEADING = re.compile(
    r"[\[(#*=\s-]*(?:(?i:scene)\s*(?:[:.\d\])-]|$)|(?i:scene|act|episode)\s+(?:\d|[IVX]+\b|(?i:one|two|three)\b)"
    r"|(?:INT|EXT)[. /])|[-=*_]{3,}$"
)
SPEECH = re.compile(r"(?P<name>[^:：,!?\"“。、，]{1,40})(?::(?P<gap>\s|$)?(?!//)|(?P<wide>：))(?P<text>.*)")
CREDIT = re.compile(r"(.* by|title|teleplay|story|cut to|fade (in|out|to))", re.IGNORECASE)
DIRECTION = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|（[^（）]*）")
NESTING = 3
NAME_WORDS = 4


def read_script(source: Source) -> Iterator[Turn]:
    source.reading = "script"
    scene, margin = 0, 0
    names: set[str] = set()
    speech: Turn | None = None
    said: list[str] = []
    for line, written in enumerate(_then_blank(source.lines()), 1):
        text, indent = written.strip(), len(written) - len(written.lstrip())
        heading = HEADING.match(text)
        spoken = None if heading else _speech(text, names)
        # A line without a name goes on with a speech only if its layout says so.
        if (
            speech
            and text
            and not heading
            and not spoken
            and (indent > margin or text[0].islower() or not any(said))
        ):
            said.append(text)
            continue
        if speech:
            yield speech._replace(text=_without_directions(" ".join(said)))
            speech = None
        if spoken:
            speech, said, margin = Turn(scene, line, spoken[0], ""), [spoken[1]], indent
            names.add(spoken[0].casefold())
        elif heading:
            scene += 1
        elif text:
            source.drop("stage direction or other line without a speaker", line)


def _then_blank(lines: Iterator[str]) -> Iterator[str]:
    yield from lines
    yield ""


def _speech(line: str, names: set[str]) -> tuple[str, str] | None:
    """The name and the words of a line that has both."""
    found = SPEECH.fullmatch(_without_directions(line).strip())
    if found is None:
        return None
    name = " ".join(found["name"].split())
    if (
        not any(map(str.isalpha, name))
        or len(name.split()) > NAME_WORDS
        or name[0] in "(["
        or CREDIT.fullmatch(name)
    ):
        return None
    cramped = found["gap"] is None and not found["wide"]  # "Ann:Hi", but also "See you at 10:30"
    if cramped and " " in name and name.casefold() not in names:
        return None
    return name, found["text"].strip()


def _without_directions(text: str) -> str:
    for _ in range(NESTING):
        text = DIRECTION.sub("\0", text)
    # A direction takes with it the punctuation that it would leave stranded.
    text = re.sub(r"(^|[:.!?…])\s*\0[\s\0]*[,.](?!\.)", r"\1 ", text)
    return re.sub(r" ?\0(?=[,.!?])", "", text).replace("\0", " ")
