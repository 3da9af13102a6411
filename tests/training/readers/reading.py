"""Write a file, read it as training would, and return what came out."""

import json

import numpy as np
import xlsxwriter

from training.corpus.pairing import read_pairs
from training.settings.data import DataSettings


def write(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def read_text(folder, name, content, **settings):
    return Read(write(folder, name, content), **settings)


class Read:
    def __init__(self, *paths, speakers=None, kind=None, base=None, **settings):
        with read_pairs(paths, speakers, DataSettings(**settings), kind, base) as pairing:
            texts = pairing.transcript.texts(np.arange(len(pairing.transcript)))
        self.pairs = [(texts[pairing.parents[reply]], texts[reply]) for reply in pairing.replies]
        self.personas = personas = pairing.personas
        places = list(personas.attributes.values()) or [personas.speakers] * 2
        self.who = [
            tuple(choices.labels[n - 1] if n else None for choices, n in zip(places, row, strict=False))
            for row in pairing.persona
        ]
        self.values = [
            {key: values[voice] for key, values in pairing.cast.attributes.items() if values[voice]}
            for voice in pairing.transcript.voice[pairing.replies]
        ]
        self.conversations = len(set(pairing.transcript.conversation[pairing.replies]))
        self.warnings = "\n".join(pairing.warnings)
        self.dropped = dict(pairing.dropped.counts)
        self.places = pairing.dropped.places
