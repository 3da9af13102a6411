"""Screenplays and Fountain files, in which a name stands above its speech. Each scene is a conversation."""

import re
from collections.abc import Iterator
from statistics import median

from training.readers.scripts import HEADING, NO_SPEAKER, script_lines, spoken
from training.readers.source import Source, Turn
from training.readers.speech import NAME_WORDS

CUE = re.compile(r"(?P<forced>@)?(?P<name>[^\W_][\w .'’#&/-]{0,38}?)[.:]?(?P<notes>(?:\s*\([^()]*\))*)\s*\^?")
CONTINUED = re.compile(r"(?i)cont(['’]?d|inued|inuing)")
PAGE_BREAK = re.compile(r"\(MORE\)|(\d+\s+)?\(?CONTINUED\)?:?( \(\d+\))?(\s+\d+)?|={3,}")
PAGE_NUMBER = re.compile(r"\s{40,}\d{1,3}\.?\s*")
TRANSITION = re.compile(r"(.* TO|FADE (IN|OUT)|THE END|(CUT|FADE) TO .*|CHAPTER .*)[:.]?")
FORCED_HEADING = re.compile(r"\.\w|(?i:int|ext)\. ")
COMMENT = re.compile(r"(?s)/\*.*?\*/|\[\[.*?\]\]")


def read_screenplay(source: Source) -> Iterator[Turn]:
    source.reading = "screenplay"
    return screenplay_turns(source, list(script_lines(source)))


def screenplay_turns(source: Source, written: list[str]) -> Iterator[Turn]:
    lines = _without_furniture(written)
    cues = _cues(lines, capitals=True) or _cues(lines, capitals=False)
    speeches: list[tuple[Turn, list[str]]] = []
    scene = at = 0
    while at < len(lines):
        text = lines[at].strip()
        if cue := cues.get(at):
            turn = Turn(scene, at + 1, cue["name"].strip(), "")
            said, at = _speech(lines, at + 1, cues)
            last = speeches[-1][0] if speeches else None
            if last and (last.conversation, last.speaker) == (scene, turn.speaker) and CONTINUED.search(text):
                speeches[-1][1].extend(said)
            else:
                speeches.append((turn, said))
            continue
        at += 1
        if _is_heading(text):
            scene += 1
        elif text:
            source.drop(NO_SPEAKER, at)
    return (turn._replace(text=spoken(source, said)) for turn, said in speeches)


def _without_furniture(written: list[str]) -> list[str]:
    """The same number of lines, without comments and page breaks."""
    text = "\n".join(line.rstrip().replace("\f", "").expandtabs() for line in written)
    lines = COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text).split("\n")
    return [
        "" if PAGE_BREAK.fullmatch(line.strip()) or PAGE_NUMBER.fullmatch(line) else line for line in lines
    ]


def _is_heading(text: str) -> bool:
    return bool(HEADING.match(text) or FORCED_HEADING.match(text))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _cues(lines: list[str], capitals: bool) -> dict[int, re.Match[str]]:
    """The lines that name a speaker, by position."""
    cues = {}
    for at, line in enumerate(lines):
        text, above = line.strip(), lines[at - 1] if at else ""
        cue = CUE.fullmatch(text)
        if not cue or _is_heading(text) or TRANSITION.fullmatch(text):
            continue
        name = cue["name"]
        named = name.isupper() if capitals else name.istitle() and not text.endswith(".")
        apart = not above.strip() or _is_heading(above.strip()) or _indent(line) > _indent(above) + 2
        below = [other for other in lines[at + 1 : at + 3] if other.strip()]
        # An empty line may follow the name only where the indents show that a speech comes next.
        followed = below and (lines[at + 1].strip() or 0 < _indent(below[0]) < _indent(line))
        if (cue["forced"] or (named and len(name.split()) <= NAME_WORDS)) and apart and followed:
            cues[at] = cue
    usual = median(_indent(lines[at]) for at in cues) if cues else 0
    return {at: cue for at, cue in cues.items() if _indent(lines[at]) >= usual / 2}  # the rest is action


def _speech(lines: list[str], start: int, cues: dict[int, re.Match[str]]) -> tuple[list[str], int]:
    """The lines of the speech below a name, and the position after them."""
    start = at = start + (not lines[start].strip())
    margin = None
    while at < len(lines) and (text := lines[at].strip()) and (at == start or at not in cues):
        if margin is None and not text.startswith("(") and not text.endswith(")"):
            margin = _indent(lines[at])
        elif margin and _indent(lines[at]) < margin - 2:
            break
        at += 1
    return [line.strip() for line in lines[start:at]], at
