"""Yarn Spinner scripts. A line answers each line that can come directly before it in play."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import takewhile
from typing import NamedTuple

from model_core.errors import PersonaError
from training.readers.source import NOBODY, Source, Turn
from training.readers.yarn_lines import COMMAND, speaker_and_text, without_comment

OPTION = re.compile(r"(->|=>)\s*(.*)")
LINK = re.compile(r"\[\[(?:(.*)\|)?\s*([^|\]]+?)\s*\]\]")  # Yarn 1's options and jumps
PLAYER = "Player"
PLAYERS = ("player", "you", "me", "pc", "hero")
CLOSERS = ("elseif", "else", "endif", "endonce")
DEEPEST = 100

Before = list[int | str]
"""What can come directly before: positions of spoken lines, and titles for the start of a node."""


class Line(NamedTuple):
    number: int
    indent: int
    text: str

    @property
    def command(self) -> list[str]:
        """The words of the command that the line starts with, and at least two."""
        found = COMMAND.match(self.text)
        return [*(re.findall(r"[^\s(]+", found[1]) if found else ()), "", ""]


def is_yarn(head: list[str]) -> bool:
    lines = [line.strip() for line in head]
    return "---" in lines and "===" in lines and any(line.startswith("title:") for line in lines)


def read_yarn(source: Source) -> Iterator[Turn]:
    source.reading = "Yarn Spinner script"
    flow = Flow(source)
    for title, body in _nodes(source):
        flow.node = title
        flow.follow(body, [title])
    return flow.turns()


def _nodes(source: Source) -> Iterator[tuple[str, list[Line]]]:
    title = ""
    body: list[Line] | None = None
    for number, written in enumerate(source.lines(), 1):
        written = without_comment(written).expandtabs(4)
        text, indent = written.strip(), len(written) - len(written.lstrip())
        if body is None:
            title = text.removeprefix("title:").strip() if text.startswith("title:") else title
            body = [] if text == "---" else None
        elif text == "===":
            yield title, body
            body = None
        elif link := LINK.fullmatch(text):
            body += [Line(number, indent, f"-> {link[1]}")] if link[1] else []
            body.append(Line(number, indent + bool(link[1]), f"<<jump {link[2]}>>"))
        elif text:
            body.append(Line(number, indent, text))
    if body:
        yield title, body


class Flow:
    """The spoken lines of a file, each with what can come before it."""

    def __init__(self, source: Source) -> None:
        self.source, self.node = source, ""
        self.spoken: list[tuple[Turn, Before]] = []
        self.jumps: defaultdict[str, Before] = defaultdict(list)

    def follow(self, lines: list[Line], before: Before, depth: int = 0) -> Before:
        """Take in a block of lines, and return those on which it can end."""
        if lines and depth > DEEPEST:
            raise PersonaError(f"{self.source.place(lines[0].number)} is nested too deeply. Split the node.")
        at = 0
        while at < len(lines):
            line = lines[at]
            if OPTION.match(line.text):
                before, at = self._options(lines, at, before, depth + 1)
            elif line.command[0] in ("if", "once"):
                before, at = self._conditions(lines, at, before, depth + 1)
            else:
                if line.command[0] == "jump":
                    self.jumps[line.command[1]] += before
                stops = line.command[0] in ("jump", "stop", "return")
                before, at = [] if stops else self._say(line, line.text, before), at + 1
        return before

    def _say(self, line: Line, written: str, before: Before, unnamed: str = "") -> Before:
        speaker, text = speaker_and_text(self.source, written)
        if not text:
            return before
        self.spoken.append((Turn(self.node, line.number, speaker or unnamed, text), before))
        return [len(self.spoken) - 1]

    def _options(self, lines: list[Line], at: int, before: Before, depth: int) -> tuple[Before, int]:
        indent, mark = lines[at].indent, lines[at].text[:2]
        branches = []
        while at < len(lines) and lines[at].indent == indent and lines[at].text.startswith(mark):
            body = list(takewhile(lambda line: line.indent > indent, lines[at + 1 :]))
            branches.append((lines[at], body))
            at += 1 + len(body)
        voices = [self._speakers(body) for _, body in branches]
        ends: Before = []
        for (option, body), speakers in zip(branches, voices, strict=True):
            if mark == "->" and speakers and self._is_player(speakers[0], voices, before):
                self.source.drop("option that the next line says in full", option.number)
                start = before
            else:
                start = self._say(option, option.text[2:], before, PLAYER if mark == "->" else "")
            ends += self.follow(body, start, depth)
        return list(dict.fromkeys(ends)), at

    def _speakers(self, body: list[Line]) -> list[str]:
        plain = takewhile(lambda line: not OPTION.match(line.text), body)
        return [name for name, text in (speaker_and_text(self.source, line.text) for line in plain) if text]

    def _is_player(self, name: str, voices: list[list[str]], before: Before) -> bool:
        """By name, or because they open every branch and whoever offered the choice then answers them."""
        askers = {self.spoken[at][0].speaker for at in before if isinstance(at, int)}
        opens_all = all(speakers[0] == name for speakers in voices if speakers)
        answered = any(askers & {*speakers[1:]} for speakers in voices)
        return name.lower() in PLAYERS or (name not in askers and opens_all and answered)

    def _conditions(self, lines: list[Line], at: int, before: Before, depth: int) -> tuple[Before, int]:
        branches: list[list[Line]] = [[]]
        opened, skippable, first = 1, True, lines[at]
        for end in range(at + 1, len(lines)):
            word = lines[end].command[0]
            if opened == 1 and word in CLOSERS:
                if word.startswith("end"):
                    ends = [last for body in branches for last in self.follow(body, before, depth)]
                    return list(dict.fromkeys(ends + (before if skippable else []))), end + 1
                branches.append([])
                skippable = word != "else"
            else:
                opened += (word in ("if", "once")) - (word in ("endif", "endonce"))
                branches[-1].append(lines[end])
        word = first.command[0]
        raise PersonaError(
            f"{self.source.place(first.number)}: this <<{word}>> has no <<end{word}>>. Add it."
        )

    def turns(self) -> Iterator[Turn]:
        """Each line once, and then again for each further line that it can answer."""
        conversations: list[Hashable] = []
        again: list[tuple[Turn, int]] = []
        for position, (turn, before) in enumerate(self.spoken):
            posts = self._posts(before)
            # Only a line above can be history, or a loop in the story would make that endless.
            first = next((post for post in posts if post < position), NOBODY)
            conversations.append(turn.conversation if first == NOBODY else conversations[first])
            again += [(turn, post) for post in posts if post not in (first, position)]
            yield turn._replace(conversation=conversations[-1], answers=first)
        for turn, post in again:
            yield turn._replace(conversation=conversations[post], answers=post)

    def _posts(self, before: Before) -> list[int]:
        """The spoken lines among `before`, and those that jump to a node in it."""
        found = list(before)
        for entry in found:  # it grows
            if isinstance(entry, str):
                found += [other for other in dict.fromkeys(self.jumps.get(entry, ())) if other not in found]
        return [entry for entry in found if isinstance(entry, int)]
