"""Wrote this folder, with release 0.1.0 on the path: python write.py. The data is made up."""

import csv
import json
import random
from pathlib import Path

from typer.testing import CliRunner

from persona_serve import Responder
from persona_serve.cli import app
from training import loop

TOPICS = {"How is the soup?": "the soup", "Did you see the boat?": "that boat"}
CAST = {"Ada": "Ahoy!", "Bo": "Hmm.", "Cy": "Listen:"}
SETTINGS = {
    "network": {"embedding_size": 12, "encoder_size": 8, "decoder_size": 20, "attention_size": 6},
    "training": {
        "batch_tokens": 60,
        "epochs": 50,
        "patience": 0,
        "checkpoint_seconds": 0,
        "precision": "fp32",
    },
    "data": {"vocabulary_size": 330, "max_speakers": 3, "merges.speaker.Adah": "Ada"},
}
FLAGS = [f"--set={name}.{key}={value}" for name, own in SETTINGS.items() for key, value in own.items()]
FLAGS += ["--set=network.persona_size=6", "--set=training.bow_weight=0"]  # that release ignored the last


def persona(*arguments):
    return CliRunner().invoke(app, list(arguments)).stdout


choose, rows = random.Random(0).choice, [("conversation", "speaker", "text")]
for number in range(150):
    post, speaker = choose(list(TOPICS)), choose(list(CAST))
    rows += [(number, choose(list(CAST)), post), (number, speaker, f"{CAST[speaker]} {TOPICS[post]} is fine")]
rows += [("last", "Dee", "How is the soup?"), ("last", "Ada", "Call 555 0101.")]
with Path("talk.csv").open("w", newline="") as file:
    csv.writer(file, lineterminator="\n").writerows(rows)

persona("train", "talk.csv", "--out", "run", *FLAGS)
persona("export", "run", "--out", "bundle", "--compact")
scores = map(json.loads, persona("evaluate", "run", "bundle", "--json").splitlines())
requests = [
    {"post": post, "speaker": name, "addressee": "Cy"} for post in TOPICS for name in ("Ada", "Cy", "Adah")
]
expected = {
    "flags": FLAGS,
    "scores": [{key: each[key] for key in ("perplexity", "bits_per_character")} for each in scores],
    "requests": requests,
    "replies": [reply.response for reply in Responder("bundle").respond_many(requests)],
    "last": json.loads(Path("run/metrics.jsonl").read_text().splitlines()[-1]),
}
Path("expected.json").write_text(json.dumps(expected, indent=1))

save = loop.save_checkpoint


def dies(run, state, tensors):
    save(run, state, tensors)
    if state.step == expected["last"]["step"] - 20:
        raise RuntimeError("power cut")


loop.save_checkpoint = dies
persona("train", "talk.csv", "--out", "unfinished", *FLAGS)
for pattern in ("*/curves.png", "*/events.*", "*/.*.lock"):
    for path in Path().glob(pattern):
        path.unlink()
