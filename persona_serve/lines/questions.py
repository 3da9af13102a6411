"""A file of questions, and a bundle's answers to them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from model_core.backbone.character import plain_key
from model_core.errors import PersonaError, RequestError
from model_core.personas import fold
from model_core.request import Reply
from persona_serve.responder import Responder
from training.readers.grids import open_grid
from training.readers.names import USUAL, ends_as, plain
from training.readers.source import Source
from training.settings.data import DataSettings

EXPECTED = "expected"


class Question(NamedTuple):
    place: str
    speaker: str
    post: str
    profile: dict[str, str]
    expected: str
    """Text that the reply must hold."""


class Answer(NamedTuple):
    question: Question
    reply: Reply

    @property
    def wrong(self) -> bool:
        return fold(self.question.expected) not in fold(self.reply.response)


def answer_questions(responder: Responder, path: Path, speaker: str | None) -> list[Answer]:
    """Worst first: the wrong ones, and then by match. A question without a speaker is put to each."""
    [engine] = responder.engines
    if not engine.lines:
        raise PersonaError(f"{engine.name} has no authored lines. Export it with --lines.")
    known = engine.lines.describe()
    asked: list[str] = [speaker] if speaker else list(known["speakers"])
    questions = [
        question._replace(speaker=name)
        for question in _read(path, list(known["attributes"]))
        for name in ([question.speaker] if question.speaker else asked)
        if not speaker or fold(name) == fold(speaker)
    ]
    if not questions:
        raise PersonaError(
            f"{path} has no questions{f' for {speaker}' if speaker else ''}. Write one on each line."
        )
    answers = []
    for question, outcome in zip(questions, responder.respond_many(map(_request, questions)), strict=True):
        if isinstance(outcome, RequestError):
            raise PersonaError(f"{question.place}: {outcome}")
        answers.append(Answer(question, outcome))
    return sorted(answers, key=lambda answer: (not answer.wrong, answer.reply.match or 0))


def _request(question: Question) -> dict[str, Any]:
    return {"post": question.post, "speaker": question.speaker or None, "profile": question.profile or None}


def _read(path: Path, attributes: list[str]) -> Iterator[Question]:
    if not path.is_file():
        raise PersonaError(f"{path} is not a file. Check the path.")
    source = Source(path, DataSettings())
    if source.suffix != ".txt":
        return _rows(source, set(map(plain_key, attributes)))
    texts = enumerate(map(str.strip, source.lines()), 1)
    return (Question(source.place(line), "", text, {}, "") for line, text in texts if text)


def _rows(source: Source, attributes: set[str]) -> Iterator[Question]:
    def column(names: list[str], *tests: Callable[[str], bool]) -> int | None:
        return next((at for test in tests for at, name in enumerate(names) if test(name)), None)

    def of_role(names: list[str], role: str) -> int | None:
        return column(names, lambda name: plain(name) in USUAL[role], lambda name: ends_as(name, role))

    grid = open_grid(source, lambda cells: 0 if of_role(cells, "post") is None else 2)
    post, speaker = of_role(grid.header, "post"), of_role(grid.header, "speaker")
    expected = column(grid.header, lambda name: fold(name) == EXPECTED)
    if post is None:
        raise PersonaError(f"{source.path} has no column called question. Add a header, or use a .txt file.")
    selecting = {name: at for at, name in enumerate(grid.header) if plain_key(name) in attributes}
    for line, row in grid.rows:
        if row and (cells := [cell.strip() for cell in row])[post]:
            profile = {name: cells[at] for name, at in selecting.items() if cells[at]}
            who, wanted = ("" if at is None else cells[at] for at in (speaker, expected))
            yield Question(source.place(line), who, cells[post], profile, wanted)
