"""Made-up conversations, and `persona train` on them with a tiny network."""

import csv
import json
import random

import torch
from typer.testing import CliRunner

from persona_serve.cli import app
from tests.toy import OPENINGS, SIZES, TOPICS

OPTIONAL = ("persona_size", "latent_size", "bow_size")  # refused by a model that lacks the part
TINY = [f"--set=network.{key}={value}" for key, value in SIZES.items() if key not in OPTIONAL]
QUICK = ["--epochs=3", "--set=training.batch_tokens=200"]
CAST = {"Ada": OPENINGS[1], "Bo": OPENINGS[2], "Cy": OPENINGS[3]}


def write_talk(path, cast=CAST, conversations=200, seed=0):
    """A reply's opening tells its speaker, its topic the post, and its number nothing."""
    choose = random.Random(seed)
    rows = [("conversation", "speaker", "text")]
    for number in range(conversations):
        post, speaker = choose.choice(list(TOPICS)), choose.choice(list(cast))
        reply = f"{cast[speaker]} {TOPICS[post]} is {choose.randrange(30)}"
        rows += [(number, choose.choice(list(CAST)), post), (number, speaker, reply)]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def persona(*arguments):
    """Run a command in this process. A PersonaError is raised, not printed."""
    torch.set_num_threads(1)  # as in a child process; loading a TorchScript bundle raises it
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def train(data, out, *flags):
    result = persona("train", data, "--out", out, *TINY, *flags)
    assert result.exit_code == 0, result.output
    return out


def metrics(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
