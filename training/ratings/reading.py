"""A rater's scores, from a sheet in any form in which tables are read."""

import re
from collections.abc import Sequence
from pathlib import Path

from model_core.errors import PersonaError
from model_core.personas import fold
from training.ratings.scales import SCALES
from training.ratings.study import SHEETS, Study
from training.readers.grids import open_grid
from training.readers.source import Source
from training.settings.data import DataSettings

WHOLE = re.compile(r"([-+]?\d{1,3})([.,]0+)?")

Scores = dict[str, dict[str, int]]
"""For each question, the score of each item that has one."""


def read_raters(folder: Path, files: Sequence[Path], study: Study, encoding: str) -> list[Scores]:
    """Without `files`, all in the study's sheets folder. A sheet that nobody filled in is no rater."""
    files = files or sorted(file for file in (folder / SHEETS).iterdir() if file.name[0] not in ".~")
    raters: dict[Path, Scores] = {}
    for file in files:
        scores = read_scores(file, study, encoding)
        if not any(scores.values()):
            continue
        if twins := [other for other in raters if other.with_suffix("") == file.with_suffix("")]:
            raise PersonaError(f"{twins[0]} and {file} look like one rater's. Keep one, or rename it.")
        raters[file] = scores
    if not raters:
        raise PersonaError(
            f"No sheet has a score yet. Put the filled ones in {folder / SHEETS}, or name them."
        )
    return list(raters.values())


def read_scores(file: Path, study: Study, encoding: str) -> Scores:
    scale, source = SCALES[study.scale], Source(file, DataSettings(encoding=encoding, skip_malformed=True))
    wanted = ["item", *scale.questions]
    grid = open_grid(source, lambda cells: len({*map(fold, cells)} & {*wanted}))
    header = [fold(name) for name in grid.header]
    if lacking := [name for name in wanted if header.count(name) != 1]:
        raise PersonaError(f"{file} needs exactly one column called {lacking[0]!r}.")
    scores: Scores = {question: {} for question in scale.questions}
    for line, cells in grid.rows:
        if cells is None:
            raise PersonaError(
                f"{source.place(line)}: its cells do not match the header, or a quote is open."
            )
        code, *given = (fold(cells[header.index(name)]) for name in wanted)
        if not any(given):
            continue
        if code not in study.items:
            raise PersonaError(f"{source.place(line)}: {code[:20]!r} is no item of this study.")
        for question, cell in zip(scale.questions, given, strict=True):
            if cell:
                score = _score(cell, scale.scores, f"{source.place(line)}: {question}")
                if scores[question].setdefault(code, score) != score:
                    raise PersonaError(f"{source.place(line)}: {code} has another {question} above.")
    return scores


def _score(cell: str, allowed: range, where: str) -> int:
    number = WHOLE.fullmatch(cell.replace("\N{MINUS SIGN}", "-"))
    if not number or int(number[1]) not in allowed:
        raise PersonaError(
            f"{where} is {cell[:20]!r}; give a whole number from {allowed[0]} to {allowed[-1]}."
        )
    return int(number[1])
