"""Liang's Tables I to III, under that paper's protocol: python -m recipes.liang FOLDER --out WORK

FOLDER holds friends.csv and bigbang.csv, with the columns episodes, speakers and dialogue.
Every row continues one Seq2Seq model, the trunk, so that most of the training is done once.
"""

import argparse
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from recipes.files import write_table
from recipes.rare_words import calibrate_run
from recipes.tables import (
    cost,
    markdown,
    parser_for,
    persona,
    remembered,
    require_same_split,
    run_recipe,
    train,
)
from training.evaluation.examples import from_run
from training.evaluation.model import Model
from training.evaluation.prediction import Predictions, likelihood_figures, paper_figures, true_figures
from training.readers.formats import read_turns
from training.readers.source import Source
from training.settings.applicability import RECURRENT_ONLY, TOKENIZER
from training.settings.data import DataSettings

SERIES = ("friends.csv", "bigbang.csv")
WORDS = 48  # 50 with both markers
WEIGHTED_PAIRS = 2000  # on which a CVAE's true perplexity is estimated
SAMPLES = 20  # draws of z for each
PROTOCOL = {
    "data.memorise": True,
    "data.tokens": "words",
    "data.vocabulary_size": 40_000,
    "data.split": "pairs",
    "data.valid_share": 0.1,
    "data.test_share": 0.1,
    "data.max_held_out": 100_000,
    "network.history": 0,
    "network.window": WORDS + 1,
    "network.reply_length": WORDS + 1,
    "network.prior_share": 0,
    "network.embedding_size": 192,
    "network.decoder_size": 384,
    "network.dropout": 0.2,
    "training.state_rate": 0.15,
    "training.start_rate": 0.15,
    "training.scored_tokens": 2000,
    "training.weight_decay": 0.1,
    "training.validate_every": 1_000_000,
}
TRUNK = {"training.epochs": 4, "training.learning_rate": 0.03}
ROW = {
    "training.epochs": 1,
    "training.batch_pairs": 100,
    "training.loss": "reply",
    "training.learning_rate": 0.008,
    "training.seed": 1,
    "network.dropout": 0.25,
}
LATENT = {  # the free bits set the KL
    "network.latent_size": 3,
    "training.free_bits": 1.0,
    "training.bow_weight": 0.02,
    "training.start_rate": 0.5,
}
ROWS = {
    "speaker": (["--model=speaker"], {}),
    "speaker-cvae": (["--model=speaker", "--cvae"], LATENT),
    "speaker-addressee": (["--model=speaker-addressee"], {}),
    "speaker-addressee-cvae": (["--model=speaker-addressee", "--cvae"], LATENT),
    "no-persona": (["--model=seq2seq"], {}),
    "speaker-token-loss": (["--model=speaker"], {"training.loss": "token"}),
}
PRETRAINED = {
    **{
        key: value for key, value in PROTOCOL.items() if key.startswith("data.") and key not in RECURRENT_ONLY
    },
    "network.history": 0,
    "network.reply_length": 128,
    "training.max_tokens": 200_000,
    "training.learning_rate": 1e-3,
    "training.persona_dropout": 0,
}


def normalise(line: str) -> str:
    """Lower case, without accents; letters and four punctuation marks, each a word of its own."""
    letters = "".join(c for c in unicodedata.normalize("NFD", line.lower()) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[a-z]+|[.?!,]", letters)[:WORDS])


def read_lines(folder: Path) -> Iterator[tuple[str, str, str]]:
    for name in SERIES:
        for turn in read_turns(Source(folder / name, DataSettings(directions="keep"))):
            yield f"{name} {turn.conversation}", turn.speaker, normalise(turn.text or "")


def measure(run: Path) -> dict[str, Any]:
    calibrate_run(run)
    model = Model(run)
    figures = likelihood_figures(Predictions(model, from_run(run, 100_000)))
    if model.spec.architecture.cvae:
        del figures["perplexity"], figures["bits_per_character"]  # one draw gives only the ELBO
    weighted = likelihood_figures(Predictions(model, from_run(run, WEIGHTED_PAIRS)), SAMPLES)
    return figures | {"weighted": weighted["perplexity"]}


def measure_by_words(run: Path) -> dict[str, Any]:
    """A backbone has subwords. Its nats are shared out among the words and the end marker."""
    examples = from_run(run, 100_000)
    persona("export", run, "--compact", "--out", bundle := run.with_name("bundle"))  # several times quicker
    true = Predictions(Model(bundle), examples)
    words = np.array([len(example.reply.split()) + 1 for example in examples], float)
    return true_figures(true.nats, words, true.characters) | paper_figures(true.nats, words)


def tables(results: dict[str, dict[str, list[float]]]) -> str:
    def rows(keys: list[str]) -> list[list[str]]:
        return [
            [
                name,
                *("{:.2f} [{:.2f}, {:.2f}]".format(*figures[key]) if key in figures else "-" for key in keys),
            ]
            for name, figures in results.items()
            if keys[0] in figures
        ]

    return markdown(
        "Tables I and II",
        ["Model", "Coarse", "Fine", "True perplexity", f"The same on {WEIGHTED_PAIRS:,} pairs"],
        rows(["paper_coarse", "paper_fine", "perplexity", "weighted"]),
    ) + markdown(
        "Table III, in nats a reply",
        ["Model", "KL", "Reconstruction", "ELBO", "Bag of words"],
        rows(["kl", "reconstruction", "elbo", "bow"]),
    )


def recipe(options: argparse.Namespace) -> str:
    lines = write_table(
        options.out / "lines.csv", ("conversation", "speaker", "text"), read_lines(options.data)
    )
    if options.backbone:
        run = train(options, "pretrained", [lines, "--backbone", options.backbone], PRETRAINED)
        return tables({run.name: remembered(run / "figures.json", lambda: measure_by_words(run))}) + cost(
            [run]
        )
    trunk = train(options, "trunk", [lines, "--model=seq2seq"], PROTOCOL | TRUNK)
    continued = {key: value for key, value in PROTOCOL.items() if key not in TOKENIZER}
    results = {}
    for name, (flags, settings) in ROWS.items():
        dropout = {} if name == "no-persona" else {"training.persona_dropout": 0}
        run = train(options, name, [lines, "--init", trunk, *flags], continued | ROW | dropout | settings)
        require_same_split(trunk, run)
        results[name] = remembered(run / "figures.json", lambda run=run: measure(run))
    return tables(results) + cost(options.out / name for name in ["trunk", *ROWS])


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument(
        "--backbone", metavar="NAME|FOLDER", help="train only the row of this pretrained model"
    )
    run_recipe(recipe, parser)
