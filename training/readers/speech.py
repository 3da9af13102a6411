"""The parts of a written line: who says it, and the stage directions in it."""

import re
from collections.abc import Container

SPEECH = re.compile(r"(?P<name>[^:：,!?\"“。、，]{1,40})(?::(?P<gap>\s|$)?(?!//)|(?P<wide>：))(?P<text>.*)")
CREDIT = re.compile(r"(.* by|title|teleplay|story|cut to|fade (in|out|to))", re.IGNORECASE)
DIRECTION = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|（[^（）]*）")
NAME_DIRECTION = re.compile(rf"[^:：(\[（]*(?:(?:{DIRECTION.pattern})\s*)+(?=[:：])")
SMILEY = re.compile(r"[:;=]['-]?(?:\)+|\]|[(\[]+(?![\w(\[]))")
# While directions are removed, a smiley's brackets are swapped for noncharacters.
HIDE, SHOW = (
    str.maketrans("()[]", "\ufdd0\ufdd1\ufdd2\ufdd3"),
    str.maketrans("\ufdd0\ufdd1\ufdd2\ufdd3", "()[]"),
)
NESTING = 3
NAME_WORDS = 4


def named_speech(line: str, names: Container[str] = ()) -> tuple[str, str] | None:
    """The name and the words of a line that has both. `names` holds those met so far, without case."""
    if directed := NAME_DIRECTION.match(line):
        line = without_directions(directed[0]) + line[directed.end() :]
    elif line.startswith(("[", "(")) and (leading := DIRECTION.match(line)):  # a time, mostly
        line = line[leading.end() :]
    found = SPEECH.fullmatch(line.strip())
    if found is None:
        return None
    name = " ".join(without_directions(found["name"]).split())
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


def without_directions(text: str) -> str:
    text = SMILEY.sub(lambda smiley: smiley[0].translate(HIDE), text)
    for _ in range(NESTING):
        text = DIRECTION.sub("\0", text)
    # A direction takes with it the punctuation that it would leave stranded.
    text = re.sub(r"(^|[:.!?…])\s*\0[\s\0]*[,.](?!\.)", r"\1 ", text)
    return re.sub(r" ?\0(?=[,.!?])", "", text).replace("\0", " ").translate(SHOW)
