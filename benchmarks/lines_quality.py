"""How often a question gets the right authored line, beside a plain lookup of the nearest cue.

    python -m benchmarks.lines_quality [CAST...]

A cast is a folder. Its lines.csv has speaker, cue and reply. Its questions.csv has speaker, kind, question
and cues: those whose lines are right, divided by |. The kinds are paraphrase, off-topic, and unforeseen,
which belongs to the game's world but has no line.
"""

import argparse
import csv
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from export.folder import copy_bundle
from export.lines.bundle import Lines
from export.lines.embedding import read_intents
from model_core.lines.encoder import SentenceEncoder, unit
from model_core.lines.wording import bare
from persona_serve import Responder
from persona_serve.lines.sheets import read_sheet
from persona_serve.locations import locate

CASTS = sorted(Path(__file__).with_name("casts").iterdir())
PLAIN_MIN_MATCH = 0.28
COLUMNS = ("paraphrase", "unlisted", "off-topic", "unforeseen")
"""`unlisted` are the paraphrases that are not word for word among the built-in everyday wordings."""


def our_cues(lines, questions):
    with tempfile.TemporaryDirectory() as folder:
        copy_bundle(locate("demo-speaker"), Path(folder, "cast"), lines)
        responder = Responder(Path(folder, "cast"))
        return [responder.respond(row["question"], speaker=row["speaker"]).cue for row in questions]


def plain_cues(lines, questions):
    """The same encoder with its usual mean pooling, and the cosine with each cue."""
    encoder, sheet = SentenceEncoder(lines.encoder.graph, lines.encoder.tokenizer), lines.sheet

    def embed(text):
        return unit(encoder.states(text)[0].mean(0))

    vectors = np.array([embed(line.cue) for line in sheet.lines])
    for row in questions:
        own = sheet.rows[row["speaker"]]
        scores = vectors[own] @ embed(row["question"])
        yield sheet.lines[own[scores.argmax()]].cue if scores.max() >= PLAIN_MIN_MATCH else None


def outcomes(questions, cues):
    """For a paraphrase, whether its line was right. For the others, whether they got any."""
    listed = {bare(wording) for intent in read_intents() for wording in intent}
    for row, cue in zip(questions, cues, strict=True):
        if row["kind"] != "paraphrase":
            yield row["kind"], cue is not None
            continue
        for column in COLUMNS[: 1 if bare(row["question"]) in listed else 2]:
            yield column, cue in row["cues"].split("|")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("casts", nargs="*", type=Path, default=CASTS)
    parser.add_argument("--min-match", type=float)
    parser.add_argument("--encoder")
    arguments = parser.parse_args()
    table = defaultdict(lambda: defaultdict(list))
    for cast in arguments.casts:
        sheet = read_sheet([cast / "lines.csv"], None, {}).sheet
        lines = Lines.build(sheet, locate("demo-speaker"), arguments.encoder, arguments.min_match)
        questions = list(csv.DictReader((cast / "questions.csv").read_text(encoding="utf-8").splitlines()))
        for method, find in (("ours", our_cues), ("plain", plain_cues)):
            for column, outcome in outcomes(questions, find(lines, questions)):
                for name in (cast.name, "all"):
                    table[name, method][column].append(outcome)
    print(f"{'':16}" + "".join(f"{column:>17}" for column in COLUMNS))
    for (name, method), row in sorted(table.items(), key=lambda item: item[0][0] == "all"):
        cells = (
            f"{sum(each)}/{len(each)} {np.mean(each):6.1%}" if each else "" for each in map(row.get, COLUMNS)
        )
        print(f"{name:10}{method:6}" + "".join(f"{cell:>17}" for cell in cells))


if __name__ == "__main__":
    main()
