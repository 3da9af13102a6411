"""Blind, shuffled rating sheets."""

import random
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path

import xlsxwriter

from model_core.storage import staged_folder
from training.evaluation.examples import Example
from training.ratings.scales import SCALES, ScaleName
from training.ratings.study import KEY, SHEETS, Item, Study

SHOWN = {"item": 10, "persona": 22, "history": 40, "post": 45, "reply": 45}  # columns and their widths


def make_study(answers: Mapping[str, Sequence[Example]], scale: ScaleName) -> Study:
    """`answers` has each system's replies to the same posts."""
    items: dict[tuple[int, str], Item] = {}
    for system, examples in answers.items():
        for post, each in enumerate(examples):
            item = Item(post=post, turns=each.turns, persona=each.who, reply=each.reply, systems=[])
            items.setdefault((post, each.reply), item).systems.append(system)
    # The letter keeps a spreadsheet from reading a code as a number.
    codes = (f"r{number}" for number in secrets.SystemRandom().sample(range(10**7, 10**8), len(items)))
    return Study(scale=scale, systems=list(answers), items=dict(zip(codes, items.values(), strict=True)))


def write_study(study: Study, folder: Path, raters: int) -> None:
    with staged_folder(folder) as stage:
        (stage / KEY).write_text(study.model_dump_json(indent=1), "utf-8")
        (stage / SHEETS).mkdir()
        for rater in range(1, raters + 1):
            _write_sheet(study, stage / SHEETS / f"rater-{rater}.xlsx")


def _shuffled(study: Study) -> list[str]:
    """Posts in random order, each with its replies together and in random order."""
    codes = random.sample(list(study.items), len(study.items))
    places = {study.items[code].post: random.random() for code in codes}
    return sorted(codes, key=lambda code: places[study.items[code].post])


def _write_sheet(study: Study, file: Path) -> None:
    """Every text is a string cell in the text format, so it is no formula even once it has been edited."""
    scale = SCALES[study.scale]
    with xlsxwriter.Workbook(file) as book:
        sheet, bold = book.add_worksheet("ratings"), book.add_format({"bold": True})
        text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        notes = [*(f"{name}: {question}" for name, question in scale.questions.items()), scale.legend]
        sheet.write_column(0, 0, notes)
        top, first = len(notes) + 1, len(SHOWN)
        sheet.write_row(top, 0, [*SHOWN, *scale.questions], bold)
        sheet.freeze_panes(top + 1, 0)
        for column, width in enumerate([*SHOWN.values(), *(16 for _ in scale.questions)]):
            sheet.set_column(column, column, width)
        for row, code in enumerate(_shuffled(study), top + 1):
            item = study.items[code]
            cells = [code, item.persona, "\n".join(item.turns[:-1]), item.turns[-1], item.reply]
            for column, cell in enumerate(cells):
                sheet.write_string(row, column, cell, text)
        allowed = {"validate": "list", "source": list(scale.scores)}
        sheet.data_validation(
            top + 1, first, top + len(study.items), first + len(scale.questions) - 1, allowed
        )
