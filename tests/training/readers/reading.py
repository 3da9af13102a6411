"""Write a file, read it as training would, and return what came out."""

import json

import numpy as np

from training.corpus.pairing import read_pairs
from training.data_settings import DataSettings


def write(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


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
        self.dropped = dict(pairing.dropped.counts)
        self.places = pairing.dropped.places
